"""Judges the promises. Each check is a pure function of the evidence."""

from collections.abc import Callable

from ..evidence import Evidence
from . import pacing, privacy, rooms, slots, tracing
from .verdict import Verdict

CHECKS: dict[str, Callable[[Evidence, Verdict], None]] = {
    "P1 No holes": slots.no_holes,
    "P2 Once": slots.once,
    "P3 Polite": pacing.polite,
    "P4 Isolated": pacing.isolated,
    "P5 True rooms": rooms.true_rooms,
    "P6 Traceable": tracing.traceable,
    "P7 Private": privacy.private,
    "No crashes": tracing.no_crashes,
}


def judge(evidence: Evidence) -> dict[str, Verdict]:
    verdicts = {name: Verdict() for name in CHECKS}
    for name, check in CHECKS.items():
        check(evidence, verdicts[name])
    return verdicts
