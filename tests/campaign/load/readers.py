"""Each tenant's token reads its own board, and asks for another tenant's data."""

import asyncio
import time
from random import Random

from ..evidence import Evidence, Reading
from ..rig.fleet import Fleet
from ..world import OFFICES, TENANTS, Tenant
from .api import Api

_PATHS = ("rooms", "bookings", "visitors", "links", "series/calls", "series/calls/gaps")


async def read_boards(fleet: Fleet, evidence: Evidence, random: Random, stop: asyncio.Event) -> None:
    api = Api(fleet)

    async def read(reader: Tenant, tenant: Tenant, path: str) -> None:
        at = time.time()
        status, body = await api.ask(f"/v1/tenants/{tenant.name}/{path}", token=reader.token)
        evidence.readings.append(Reading(at, reader.name, tenant.name, path, status, body))

    while not stop.is_set():
        tenant = random.choice(OFFICES)
        await read(tenant, tenant, "bookings")
        await read(
            random.choice([other for other in TENANTS if other != tenant]), tenant, random.choice(_PATHS)
        )
        await asyncio.sleep(1)
