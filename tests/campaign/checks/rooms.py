"""True rooms: one writer at a time, bookings that equal the calendar, and no room wrongly free."""

import json
import math
from itertools import pairwise

from ..evidence import Booking, Evidence, Write
from ..items import links
from ..world import Json, unix
from .verdict import Verdict, clock

# A replica that corrects its clock may be this many seconds out, and so take over a lease that much early.
CLOCK_ERROR = 2.0


def true_rooms(evidence: Evidence, verdict: Verdict) -> None:
    for room in evidence.calendars:
        verdict.count("rounds", _history(evidence, verdict, room))
        _final_board(evidence, verdict, room)

    boards = [reading for reading in evidence.readings if reading.status == 200]
    verdict.count("boards read", len(boards))
    for board in boards:
        for room in board.body.get("rooms", []):
            verdict.require(room["state"] != "free", f"{room['room']} was shown as free at {clock(board.at)}")

    stored = links(evidence.state)
    verdict.count("links", len(evidence.links))
    for link in evidence.links:
        status = stored.get(link.visitor, {}).get("status")
        verdict.require(status == "linked", f"the link of {link.visitor} is {status}")


def _history(evidence: Evidence, verdict: Verdict, room: str) -> int:
    """Replays the writes to a room's record, and returns how many rounds they committed."""
    writes = evidence.room_writes[room]
    claim, rounds = writes[0], 0
    for previous, write in pairwise(writes):
        before, after = previous.item, write.item
        where = f"{room} at {clock(write.at)}: {write.replica}"
        if after["fence"] != before["fence"]:
            early = unix(before["claimed_until"]) - write.at if before["claimed_until"] else 0
            allowed = CLOCK_ERROR if evidence.faults_in(previous.at - 2, write.at, ["clock"]) else 0.01
            verdict.require(early <= allowed, f"{where} claimed it {early:.2f} s before the lease ran out")
            verdict.require(int(after["fence"]) > int(before["fence"]), f"{where} lowered the fencing token")
            claim = write
        verdict.require(write.replica == claim.replica, f"{where} wrote after {claim.replica} had claimed it")
        if after["synced"] and _shown(write) != _shown(previous):
            rounds += 1
            _round(evidence, verdict, claim, write, where)
    return rounds


def _shown(write: Write) -> tuple[str, str] | None:
    """Which bookings readers get, and as of when. A failed round may drop the delta link, which changes neither."""
    synced = write.item["synced"]
    return (synced["at"], synced["snapshot"]["version"]) if synced else None


def _round(evidence: Evidence, verdict: Verdict, claim: Write, commit: Write, where: str) -> None:
    """A round takes time, so each booking must be as the calendar had it at some moment of the round."""
    room, snapshot = commit.item["address"], commit.item["synced"]["snapshot"]
    chunks = evidence.booking_chunks.get((room, int(snapshot["version"])), {})
    if len(chunks) != int(snapshot["chunks"]):
        verdict.breaches.append(f"{where} committed bookings that were not all written")
        return
    stored = _bookings(json.loads(b"".join(chunks[index] for index in sorted(chunks)) or b"[]"))

    calendars = evidence.calendars[room]
    ends = [calendar.done for calendar in calendars[1:]] + [math.inf]
    true = [
        c.bookings for c, end in zip(calendars, ends, strict=True) if c.sent <= commit.at and claim.at <= end
    ]
    lacking, invented = frozenset.intersection(*true) - stored, stored - frozenset.union(*true)
    breach = (
        f"{where} committed a round that lacks {len(lacking)} bookings and has {len(invented)} false ones"
    )
    verdict.require(not lacking and not invented, breach)


def _final_board(evidence: Evidence, verdict: Verdict, room: str) -> None:
    board, true = evidence.final_boards[room], evidence.calendars[room][-1].bookings
    verdict.require(board["state"] == "busy", f"{room} ends as {board['state']}: {board['reason']}")
    wrong = _bookings(board["bookings"]) ^ true
    verdict.require(not wrong, f"{room} ends with {len(wrong)} differences from its calendar")
    for booking in board["bookings"]:
        shown, linked = set(booking["visitor_ids"]), evidence.visitors.get(booking["id"], set())
        verdict.require(shown == linked, f"{room} shows the visitors {shown}, not {linked}")


def _bookings(listed: Json) -> frozenset[Booking]:
    return frozenset(Booking(each["id"], unix(each["start"]), unix(each["end"])) for each in listed)
