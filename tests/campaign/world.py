"""The tenants of a trial, and the config that tells the fleet about them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

Json = Any

METRICS_TABLE = "ai_metrics"
STATE_TABLE = "paceline"
OPERATOR_TOKEN = "token-of-the-operator"
# In seconds. Slots are short, so that a trial sees many of them fall due.
SLOT = 2
SETTLE = 3
LEASE = 3
# What every 429 asks for. It is long enough to show a replica that does not stop.
RETRY_AFTER = 5

BURST = 2


@dataclass(frozen=True)
class Tenant:
    name: str
    series: tuple[str, ...]
    rate: int | None
    room_names: tuple[str, ...] = ()
    notifications: bool = False

    @property
    def key(self) -> str:
        return f"key-of-{self.name}"

    @property
    def token(self) -> str:
        return f"token-of-{self.name}"

    @property
    def rooms(self) -> list[str]:
        return [f"{room}@{self.name}.example" for room in self.room_names]


# Takes the bulk of the backfill, as fast as the fleet can go.
FLOODED = Tenant("acme", ("calls", "errors"), rate=None, room_names=("fuji", "aso"), notifications=True)
# Always has more to do than its rate allows.
PACED = Tenant("globex", ("calls",), rate=8, room_names=("etna", "hekla"))
# Has a backlog too, and gets the 429s. They lower its rate, so it is no test of the configured one.
THROTTLED = Tenant("umbrella", ("calls",), rate=20)
# Has live slots only, and an upstream that never fails.
BYSTANDER = Tenant("initech", ("calls",), rate=10)

TENANTS = (FLOODED, PACED, THROTTLED, BYSTANDER)
OFFICES = (FLOODED, PACED)


@dataclass(frozen=True)
class Shared:
    """The settings that every replica has in common."""

    start: int
    api_port: int
    simulator_url: str
    graph_url: str
    directories: dict[str, Json]


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def unix(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def config(shared: Shared, replica: str, broker_urls: list[str], store_url: str) -> str:
    """Each replica has proxies of its own, and signs its upstream calls with its name."""
    tokens = [f'{{ token = "{OPERATOR_TOKEN}", role = "operator" }}']
    tokens += [f'{{ token = "{t.token}", role = "reader", tenant = "{t.name}" }}' for t in TENANTS]
    fleet = f"""
        broker.url = {broker_urls}
        store.endpoint = "{store_url}"
        scheduler.audit_every = "5s"

        [api]
        listen = "127.0.0.1:{shared.api_port}"
        public_url = "http://127.0.0.1:{shared.api_port}"
        tokens = [{", ".join(tokens)}]
    """
    upstreams = [_upstream(tenant, shared, replica) for tenant in TENANTS]
    series = [_series(tenant, name, shared) for tenant in TENANTS for name in tenant.series]
    return "".join([fleet, *upstreams, *series, *(_graph(tenant, shared) for tenant in OFFICES)])


def _upstream(tenant: Tenant, shared: Shared, replica: str) -> str:
    pace = f'rate = "{tenant.rate}/s"\nburst = {BURST}' if tenant.rate else ""
    return f"""
        [tenants.{tenant.name}.upstreams.source]
        base_url = "{shared.simulator_url}/{tenant.name}"
        headers = {{ x-api-key = "{tenant.key}", x-replica = "{replica}" }}
        timeout = "4s"
        {pace}
    """


def _series(tenant: Tenant, name: str, shared: Shared) -> str:
    return f"""
        [tenants.{tenant.name}.series.{name}]
        upstream = "source"
        path = "/response_count?series={name}&from={{from}}&to={{to}}"
        slot = "{SLOT}s"
        settle = "{SETTLE}s"
        start = "{iso(shared.start)}"
    """


def _graph(tenant: Tenant, shared: Shared) -> str:
    directory = shared.directories[tenant.name]
    return f"""
        [tenants.{tenant.name}.graph]
        directory_id = "{directory["directory_id"]}"
        client_id = "{directory["client_id"]}"
        client_secret = "{directory["client_secret"]}"
        base_url = "{shared.graph_url}/graph/v1.0"
        login_url = "{shared.graph_url}/login"
        rooms = {tenant.rooms}
        notifications = {str(tenant.notifications).lower()}
        every = "3s"
        lease = "{LEASE}s"
        timeout = "4s"
        page_size = 10
    """
