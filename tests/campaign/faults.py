"""Each kind of fault. It begins, lasts about so many seconds, heals, and tells whether it was felt."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from random import Random

from aiohttp import web

from .evidence import Evidence
from .rig import net
from .rig.fleet import Fleet
from .rig.process import until
from .rig.store import Meddler
from .world import LEASE, OFFICES, RETRY_AFTER, TENANTS, Json

Apply = Callable[[], Awaitable[web.Response]]

CLOCK_ERROR = 30
# A fault that needs something to strike waits this much longer for it.
_PATIENCE = 10


class Faults:
    def __init__(self, fleet: Fleet, evidence: Evidence, random: Random) -> None:
        self._fleet, self._evidence, self._random = fleet, evidence, random

    async def kill(self, replica: str, seconds: float) -> bool:
        process = self._fleet.replicas[replica].process
        if process.status is not None:
            self._evidence.bad_exits.append(f"{replica} ended by itself, with status {process.status}")
        process.kill()
        await asyncio.sleep(seconds)
        process.start()
        return True

    async def freeze(self, replica: str, seconds: float) -> bool:
        process = self._fleet.replicas[replica].process
        process.signal(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        process.signal(signal.SIGCONT)
        return True

    async def freeze_mid_round(self, replica: str, seconds: float) -> bool:
        """Freezes a room worker as it claims a room, until another has taken that room over."""
        process, store = self._fleet.replicas[replica].process, self._fleet.store
        claimed: list[str] = []

        def strike(room: str) -> None:
            process.signal(signal.SIGSTOP)
            claimed.append(room)

        store.on_claim[replica] = strike
        if await until(lambda: claimed, _PATIENCE):
            writes = self._evidence.room_writes[claimed[0]]
            await until(lambda: writes[-1].replica != replica, LEASE + _PATIENCE)
            await asyncio.sleep(seconds)
        del store.on_claim[replica]
        process.signal(signal.SIGCONT)
        return bool(claimed)

    async def clock_ahead(self, replica: str, seconds: float) -> bool:
        return await self._set_clock(replica, CLOCK_ERROR, seconds)

    async def clock_behind(self, replica: str, seconds: float) -> bool:
        return await self._set_clock(replica, -CLOCK_ERROR, seconds)

    async def start_with_wrong_clock(self, replica: str, seconds: float) -> bool:
        """Having seen no jump, the new process can learn the time only from the store."""
        process = self._fleet.replicas[replica].process
        before = len(process.log())
        process.set_clock(CLOCK_ERROR)
        await self.kill(replica, 0)
        felt = await until(lambda: "differs from the store's" in process.log()[before:], _PATIENCE)
        await self._set_clock(replica, CLOCK_ERROR, seconds)
        return felt

    async def cut(self, replica: str, seconds: float) -> bool:
        wire = self._fleet.replicas[replica].wire
        felt = await until(lambda: wire.is_used, _PATIENCE)
        for _ in range(max(1, int(seconds))):
            wire.cut()
            await asyncio.sleep(1)
        return felt

    async def stall(self, replica: str, seconds: float) -> bool:
        wire = self._fleet.replicas[replica].wire
        felt = await until(lambda: wire.is_used, _PATIENCE)
        wire.stall()
        await asyncio.sleep(seconds)
        wire.resume()
        return felt

    async def lose_node(self, node: str, seconds: float) -> bool:
        cluster = self._fleet.cluster
        await cluster.run("kill", cluster.nodes[node])
        await asyncio.sleep(seconds)
        await cluster.run("start", cluster.nodes[node])
        return True

    async def memory_alarm(self, node: str, seconds: float) -> bool:
        cluster = self._fleet.cluster
        folder, alarm = cluster.nodes[node], "memory resource limit alarm set"
        before = (folder / "log").read_text().count(alarm)
        await cluster.run("ctl", folder, "set_vm_memory_high_watermark", "absolute", "1MB")
        await asyncio.sleep(seconds)
        await cluster.run("ctl", folder, "set_vm_memory_high_watermark", "0.4")
        return (folder / "log").read_text().count(alarm) > before

    async def store_throttles(self, replica: str, seconds: float) -> bool:
        async def refuse(_: web.BaseRequest, __: Apply) -> web.Response:
            error = "com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"
            return web.json_response({"__type": error, "message": "Rate exceeded"}, status=400)

        return await self._meddle(replica, seconds, refuse)

    async def store_drops_replies(self, replica: str, seconds: float) -> bool:
        async def drop(request: web.BaseRequest, apply: Apply) -> web.Response:
            await apply()
            return net.hang_up(request)

        return await self._meddle(replica, seconds, drop, writes_only=True)

    async def store_stalls(self, replica: str, seconds: float) -> bool:
        """Requests arrive late, often after their sender has given up on them and moved on."""

        async def delay(_: web.BaseRequest, apply: Apply) -> web.Response:
            await asyncio.sleep(self._random.uniform(0, seconds))
            return await apply()

        felt = await self._meddle(replica, seconds, delay)
        await asyncio.sleep(seconds)
        return felt

    async def one_429(self, tenant: str, seconds: float) -> bool:
        """Only one replica is told. The others have to hear of it from that one."""
        return await self._fail(tenant, seconds, {**_too_many_requests(), "times": 1})

    async def storm_of_429s(self, tenant: str, seconds: float) -> bool:
        return await self._fail(tenant, seconds, _too_many_requests())

    async def upstream_hangs(self, tenant: str, seconds: float) -> bool:
        return await self._fail(tenant, seconds, {"reply": "hang"})

    async def graph_429s(self, room: str, seconds: float) -> bool:
        [tenant] = [tenant for tenant in OFFICES if room in tenant.rooms]
        control, pauses = self._fleet.upstreams.control, self._evidence.pauses
        fault = {"status": 429, "code": "TooManyRequests", "retry_after": str(RETRY_AFTER), "mailbox": room}
        before = len(pauses)
        await control("POST", f"graph/{tenant.name}/faults", fault)
        felt = await _last(seconds, lambda: any(pause.lane == room for pause in pauses[before:]))
        await control("DELETE", f"graph/{tenant.name}/faults")
        return felt

    async def graph_hangs(self, room: str, seconds: float) -> bool:
        hanging = self._fleet.upstreams.hanging
        hanging[room] = 0
        felt = await _last(seconds, lambda: hanging[room])
        del hanging[room]
        return felt

    async def _set_clock(self, replica: str, offset: int, seconds: float) -> bool:
        process = self._fleet.replicas[replica].process
        before = len(process.log())
        process.set_clock(offset)
        await asyncio.sleep(seconds)
        process.set_clock(0)
        # The process looks at its clock's setting once a second.
        await asyncio.sleep(1)
        return "clock" in process.log()[before:]

    async def _meddle(
        self, replica: str, seconds: float, meddler: Meddler, writes_only: bool = False
    ) -> bool:
        """Meddles with most of a replica's requests, so that some operations fail outright and some recover."""
        proxy, struck = self._fleet.replicas[replica].store, []

        async def mostly(request: web.BaseRequest, apply: Apply) -> web.Response:
            is_write = request.headers["x-amz-target"].endswith(("PutItem", "UpdateItem", "DeleteItem"))
            if self._random.random() < 0.3 or writes_only and not is_write:
                return await apply()
            struck.append(request)
            return await meddler(request, apply)

        proxy.meddler = mostly
        felt = await _last(seconds, lambda: struck)
        proxy.meddler = None
        return felt

    async def _fail(self, name: str, seconds: float, failure: Json) -> bool:
        [tenant] = [tenant for tenant in TENANTS if tenant.name == name]
        upstreams = self._fleet.upstreams
        await upstreams.set_failures(tenant, [failure])
        before = await upstreams.call_count(tenant)
        await asyncio.sleep(seconds)
        for _ in range(_PATIENCE):
            if felt := await upstreams.call_count(tenant) > before:
                break
            await asyncio.sleep(1)
        await upstreams.set_failures(tenant)
        return felt


def _too_many_requests() -> Json:
    return {"reply": {"status": 429}, "retry_after": str(RETRY_AFTER)}


async def _last(seconds: float, felt: Callable[[], object]) -> bool:
    await asyncio.sleep(seconds)
    return await until(felt, _PATIENCE)
