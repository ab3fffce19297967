"""Polite, and isolated: the promises about time. Their tolerances are all here, in seconds."""

from ..evidence import Evidence, Pause
from ..world import BURST, BYSTANDER, FLOODED, RETRY_AFTER, SETTLE, SLOT, TENANTS
from .verdict import Verdict, clock

# Calls may run this far ahead of the rate, and so much further for each wrong clock.
RATE_SLACK = 0.5
CLOCK_SLACK = 2.0
# A pause has this long to reach every replica: by broadcast, or else when their view of the budget goes stale.
GRACE = 0.5
GRACE_UNDER_FAULTS = 2.5
# A live slot is stored this soon after it has settled.
LAG = 3.0
# The most that stalls of the machine may add to any of these. The fleet could have caused them.
STALLS = 1.0


def polite(evidence: Evidence, verdict: Verdict) -> None:
    for tenant in TENANTS:
        if tenant.rate:
            _rate(evidence, verdict, tenant.name, tenant.rate)
    pauses = [pause for pause in evidence.pauses if _could_be_passed_on(evidence, pause)]
    verdict.count("pauses", len(pauses))
    for pause in pauses:
        _pause(evidence, verdict, pause)


def _stalled(evidence: Evidence, start: float, end: float) -> float:
    return min(STALLS, sum(evidence.stalled(start, end)))


def _rate(evidence: Evidence, verdict: Verdict, tenant: str, rate: int) -> None:
    """A leaky bucket, which judges every span of time at once."""
    times = [call.at for call in evidence.calls if call.slot.tenant == tenant]
    verdict.count("paced calls", len(times))
    level, last, filling_since = 0.0, 0.0, 0.0
    for at in times:
        level, last = max(0.0, level - (at - last) * rate) + 1, at
        if level == 1:
            filling_since = at
        ahead = (level - BURST) / rate
        clocks = len(evidence.faults_in(filling_since - 2, at, ["clock"]))
        allowed = RATE_SLACK + CLOCK_SLACK * clocks + _stalled(evidence, filling_since - 1, at)
        verdict.measure("seconds ahead of the rate" + (", with a wrong clock" if clocks else ""), ahead)
        verdict.require(ahead <= allowed, f"{tenant} was {ahead:.2f} s ahead of its rate at {clock(at)}")


def _could_be_passed_on(evidence: Evidence, pause: Pause) -> bool:
    """A replica that is dead, frozen or cut off from the store cannot tell the others of its 429."""
    faults = evidence.faults_in(pause.at - 2, pause.at + GRACE, ["process", "store"])
    clocks = evidence.faults_in(pause.at - 2, pause.at + GRACE, ["clock"])
    faults += [
        fault for fault in clocks if fault.kind == "start_with_wrong_clock" and fault.began > pause.at - 2
    ]
    return not any(fault.target.startswith(pause.receiver) for fault in faults)


def _pause(evidence: Evidence, verdict: Verdict, pause: Pause) -> None:
    calls = [(c.at, c.headers["x-replica"]) for c in evidence.calls if c.slot.tenant == pause.lane]
    if "@" in pause.lane:
        calls = [(call.at, "room-worker") for call in evidence.graph_calls if f"/{pause.lane}/" in call.text]
    is_healthy = pause.at + RETRY_AFTER <= evidence.tenant_phase[1]
    what = "seconds for a pause to hold" + ("" if is_healthy else ", under faults")
    verdict.measure(what, 0)
    for at, replica in calls:
        # A replica that corrects its clock knows the time only to a second.
        end = pause.at + RETRY_AFTER - (1 if evidence.faults_in(pause.at - 2, at, ["clock"]) else 0)
        # A call that was leaving as its replica froze arrives when that thaws.
        thawed = [f for f in evidence.faults_in(at - 0.5, at, ["process"]) if f.target.startswith(replica)]
        if pause.at < at < end and not thawed:
            late = at - pause.at
            allowed = (GRACE if is_healthy else GRACE_UNDER_FAULTS) + _stalled(evidence, pause.at, at)
            verdict.measure(what, late)
            breach = f"{replica} called {pause.lane} {late:.2f} s after the 429 of {clock(pause.at)}"
            verdict.require(late <= allowed, breach)


def isolated(evidence: Evidence, verdict: Verdict) -> None:
    """While one tenant is throttled, one hangs and one is flooded, live slots stay on time.

    Faults of the fleet itself delay everyone, so this is judged before they begin.
    """
    began, ended = evidence.tenant_phase
    slots = [slot for slot in evidence.live if slot.tenant in (BYSTANDER.name, FLOODED.name)]
    dues = {slot: slot.start + SLOT + SETTLE for slot in slots if slot not in evidence.planted}
    dues = {slot: due for slot, due in dues.items() if began <= due <= ended - LAG}
    verdict.count("live slots beside a troubled tenant", len(dues))
    for slot, due in dues.items():
        writes = evidence.point_writes.get(slot)
        stored = writes[0].at if writes else evidence.finished_at
        verdict.measure("seconds from due to stored", stored - due)
        allowed = LAG + _stalled(evidence, due, stored)
        verdict.require(stored - due <= allowed, f"{slot} was stored {stored - due:.2f} s after {clock(due)}")
