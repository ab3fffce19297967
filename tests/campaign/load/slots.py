"""Backfill, and other collectors' items in the way of live slots.

The history that is asked for lies before each series' `start`, where the audit does not look. One tenant's comes
as job files, which no ledger covers, so nothing can make up for a job of its that the broker or a worker has lost.
"""

import asyncio
import time
from random import Random

from ..evidence import Evidence, Point, Slot
from ..rig.fleet import Fleet
from ..world import FLOODED, METRICS_TABLE, PACED, SLOT, TENANTS, Tenant, iso
from .api import Api


class Slots:
    def __init__(self, fleet: Fleet, evidence: Evidence, random: Random) -> None:
        self._fleet, self._api, self._evidence, self._random = fleet, Api(fleet), evidence, random
        self._oldest = fleet.shared.start - 3600

    async def flood(self, jobs: int, seconds: float) -> None:
        """A fifth of the jobs at once, and the rest spread over so many seconds."""
        began, asked = time.time(), 0
        while asked < jobs:
            due = min(jobs, int(jobs * (0.2 + 0.8 * (time.time() - began) / seconds)))
            if due > asked:
                await self._backfill(FLOODED, due - asked)
                asked = due
            await asyncio.sleep(1)

    async def keep_busy(self, tenant: Tenant, stop: asyncio.Event) -> None:
        """Keeps a backlog in a paced lane, and a short one, since throttling can leave that lane slow."""
        waiting: list[Slot] = []
        while not stop.is_set():
            waiting = [slot for slot in waiting if slot not in self._evidence.point_writes]
            if len(waiting) < 20:
                waiting += await self._backfill(tenant, 20)
            await asyncio.sleep(0.5)

    async def plant(self, stop: asyncio.Event) -> None:
        """Stores a wrong count in slots that are still to come. Their jobs must leave it alone."""
        while not stop.is_set():
            slot = Slot(FLOODED.name, FLOODED.series[0], int(time.time()) // SLOT * SLOT + 10)
            item = {
                "metricName": {"S": f"{slot.tenant}#{slot.series}"},
                "slotTime": {"S": iso(slot.start)},
                "count": {"N": "999"},
            }
            await self._fleet.store.call("PutItem", TableName=METRICS_TABLE, Item=item)
            self._evidence.planted[slot] = Point("999", None)
            await asyncio.sleep(3 * SLOT)

    def expect_live_until(self, end: float) -> None:
        starts = range(self._fleet.shared.start, int(end), SLOT)
        self._evidence.live = {Slot(t.name, name, at) for t in TENANTS for name in t.series for at in starts}

    async def _backfill(self, tenant: Tenant, count: int) -> list[Slot]:
        series, end = self._random.choice(tenant.series), self._oldest
        self._oldest = start = end - count * SLOT
        slots = [Slot(tenant.name, series, at) for at in range(start, end, SLOT)]
        correlation_id = f"backfill-{start}"
        # Some requests come twice, so that two workers race for one slot.
        for _ in range(2 if self._random.random() < 0.1 else 1):
            if tenant == PACED:
                job = {"type": "collect_slot", "tenant": tenant.name, "series": series}
                await self._api.insist(
                    "/v1/jobs", [job | {"slot": iso(s.start)} for s in slots], correlation_id
                )
            else:
                path = f"/v1/tenants/{tenant.name}/series/{series}/backfill"
                await self._api.insist(path, {"from": iso(start), "to": iso(end)}, correlation_id)
        self._evidence.backfilled |= dict.fromkeys(slots, correlation_id)
        return slots
