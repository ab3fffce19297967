"""One tenant's staff: they book, move and cancel meetings, and link visitors to them."""

import asyncio
import time
from random import Random

from ..evidence import Booking, Calendar, Evidence, Link
from ..rig.fleet import Fleet
from ..world import Json, Tenant, iso, unix
from .api import Api

HOUR = 3600
DAY = 24 * HOUR


class Office:
    def __init__(self, fleet: Fleet, evidence: Evidence, tenant: Tenant, random: Random) -> None:
        self._fleet, self._evidence, self._tenant, self._random = fleet, evidence, tenant, random
        self._organizer = f"organizer@{tenant.name}.example"
        self._items: dict[int, str] = {}
        self._visitors: dict[int, set[str]] = {}
        self._booked: list[Json] = []
        for room in tenant.rooms:
            evidence.calendars[room] = [Calendar(0, 0, frozenset())]

    async def occupy_every_room(self) -> None:
        """For the whole trial, so that `free` is never the right answer."""
        now = self._fleet.shared.start
        meeting = {"rooms": self._tenant.rooms, "start": iso(now - HOUR), "end": iso(now + DAY)}
        await self._change("POST", "meetings", {"organizer": self._organizer, **meeting})

    async def edit_calendars(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            if len(self._items) < 3 or self._random.random() < 0.35:
                await self._book()
            else:
                await self._edit(self._random.choice(list(self._items)))
            await asyncio.sleep(1.5)

    async def link_visitors(self, stop: asyncio.Event) -> None:
        api, count = Api(self._fleet), 0
        while not stop.is_set():
            await asyncio.sleep(3)
            if not self._items:
                continue
            meeting, item = self._random.choice(list(self._items.items()))
            count += 1
            link = Link(
                self._tenant.name, f"{self._tenant.name}-{count}", f"link-{self._tenant.name}-{count}"
            )
            # From here on the meeting is not cancelled: a link to one that has gone stays pending for a day.
            self._visitors.setdefault(meeting, set()).add(link.visitor)
            body = {"organizer": self._organizer, "ewsItemId": item, "visitorId": link.visitor}
            await api.insist("/link", {"tenant": link.tenant, **body}, link.correlation_id)
            self._evidence.links.append(link)

    def expect_visitors(self) -> None:
        for booking in self._booked:
            self._evidence.visitors[booking["id"]] = self._visitors.get(booking["meeting"], set())

    async def _book(self) -> None:
        meeting = {"organizer": self._organizer, "rooms": self._some_rooms(), **self._some_time()}
        if self._random.random() < 0.25:
            meeting["recurrence"] = {"every_days": 1, "count": 3}
        booked = await self._change("POST", "meetings", meeting)
        self._items[booked["meeting"]] = booked["item"]["ews"]

    async def _edit(self, meeting: int) -> None:
        edits = [
            {"action": "move", **self._some_time()},
            {"action": "set_rooms", "rooms": self._some_rooms()},
        ]
        if meeting not in self._visitors:
            edits += [{"action": "cancel"}, {"action": "delete"}]
        edit = self._random.choice(edits)
        if edit["action"] in ("cancel", "delete"):
            del self._items[meeting]
        await self._change("PATCH", f"meetings/{meeting}", edit)

    def _some_rooms(self) -> list[str]:
        return self._random.sample(self._tenant.rooms, self._random.choice([1, 1, 2]))

    def _some_time(self) -> dict[str, Json]:
        """Well inside the board's days, so that a trial may run over midnight."""
        start = self._fleet.shared.start // HOUR * HOUR + self._random.randrange(2, 72) * HOUR
        return {"start": iso(start), "end": iso(start + HOUR)}

    async def _change(self, method: str, path: str, body: Json) -> Json:
        """Makes one change, and notes what each room's calendar then truly holds."""
        control, directory = self._fleet.upstreams.control, f"graph/{self._tenant.name}"
        sent = time.time()
        reply = await control(method, f"{directory}/{path}", body)
        done, self._booked = time.time(), []
        for room in self._tenant.rooms:
            booked = await control("GET", f"{directory}/rooms/{room}/bookings")
            bookings = frozenset(Booking(b["id"], unix(b["start"]), unix(b["end"])) for b in booked)
            self._evidence.calendars[room].append(Calendar(sent, done, bookings))
            self._booked += booked
        return reply
