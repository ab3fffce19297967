"""The simulator's switches and request log, and a proxy that keeps such a log for Graph."""

import asyncio
import json
import time
from collections.abc import Sequence
from urllib.parse import parse_qs, unquote

from aiohttp import ClientSession, web

from ..evidence import Call, Evidence, GraphCall, Pause, Slot
from ..world import OFFICES, Json, Tenant, unix
from . import net

# A count that is fetched sooner than this after its slot has closed is too low.
PARTIAL_FOR_MS = 500


class Upstreams:
    def __init__(self, http: ClientSession, url: str, evidence: Evidence) -> None:
        self._http, self.url, self._evidence = http, url, evidence
        self.directories: dict[str, Json] = {}
        # The mailboxes whose replies are being held back, and how many have been.
        self.hanging: dict[str, int] = {}

    async def control(self, method: str, path: str, body: Json = None) -> Json:
        async with self._http.request(method, f"{self.url}/_sim/{path}", json=body) as reply:
            if not reply.ok:
                raise RuntimeError(f"the simulator refused {method} {path}: {await reply.text()}")
            return await reply.json(content_type=None)

    async def open_offices(self) -> None:
        for tenant in OFFICES:
            self.directories[tenant.name] = await self.control("POST", "graph", {"name": tenant.name})
            for room in tenant.rooms:
                await self.control("POST", f"graph/{tenant.name}/rooms", {"address": room, "name": room})

    async def set_failures(self, tenant: Tenant, failures: Sequence[Json] = ()) -> None:
        faults = {"auth": {"api_key": tenant.key}, "partial_for_ms": PARTIAL_FOR_MS, "failures": failures}
        await self.control("PUT", f"metrics/{tenant.name}/faults", {**faults, "latency_ms": 20})

    async def call_count(self, tenant: Tenant) -> int:
        return int((await self.control("GET", "metrics"))[tenant.name]["requests"])

    async def calls(self, tenant: Tenant) -> list[Call]:
        count = await self.call_count(tenant)
        log = await self.control("GET", f"metrics/{tenant.name}/requests")
        if len(log) < count:
            raise RuntimeError("the simulator's log has overflowed; ask for fewer jobs and more seeds")
        return [_call(tenant, entry) for entry in log]

    async def relay_graph(self, request: web.BaseRequest) -> web.Response:
        at, body = time.time(), await net.body_of(request)
        text = unquote(f"{request.raw_path} {body.decode()}")
        reply = await net.relay(self._http, self.url, request, body)
        if request.path.startswith("/login/"):
            self._note_sign_in(request, reply)
            return reply

        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        call = GraphCall(at, text, reply.status, token, request.headers.get("x-correlation-id"))
        self._evidence.graph_calls.append(call)
        for room in (room for tenant in OFFICES for room in tenant.rooms if room in unquote(request.path)):
            if room in self.hanging:
                self.hanging[room] += 1
            while room in self.hanging:
                await asyncio.sleep(0.1)
            if reply.status == 429 and "retry-after" in reply.headers:
                self._evidence.pauses.append(Pause(time.time(), room, "room-worker"))
        return reply

    def _note_sign_in(self, request: web.BaseRequest, reply: web.Response) -> None:
        for name, directory in self.directories.items():
            if directory["directory_id"] in request.path and reply.status == 200:
                assert isinstance(reply.body, bytes)
                self._evidence.graph_tokens[json.loads(reply.body)["access_token"]] = name


def _call(tenant: Tenant, entry: Json) -> Call:
    query = parse_qs(entry["query"])
    slot = Slot(tenant.name, query["series"][0], int(unix(query["from"][0])))
    return Call(unix(entry["at"]), slot, entry["status"], entry["headers"])
