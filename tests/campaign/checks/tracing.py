"""What the logs show: one correlation ID from request to record, and no crash."""

import json
import re

from ..evidence import Evidence
from ..items import links
from ..world import iso
from .verdict import Verdict

_KILLS = ("kill", "start_with_wrong_clock")
_MINTED = re.compile(r"\d{8}_\d+_\d{4}")


def traceable(evidence: Evidence, verdict: Verdict) -> None:
    called = {
        (call.slot, call.headers.get("x-correlation-id")) for call in evidence.calls if call.status == 200
    }
    logged = {name: _jobs_in(log) for name, log in evidence.logs.items()}
    verdict.count("slots", len(evidence.point_writes))
    for slot, [write, *_] in evidence.point_writes.items():
        stored = write.item.get("correlationId", "")
        asked = evidence.backfilled.get(slot)
        is_right = stored == asked if asked else _MINTED.fullmatch(stored)
        verdict.require(
            is_right, f"{slot} is stored under {stored!r}, not {asked or 'an ID of the scheduler'}"
        )
        verdict.require((slot, stored) in called, f"the upstream never served {slot} under {stored}")
        # A worker logs a job when it ends, which one that was killed first never did.
        faults = evidence.faults_in(write.at, write.at + 30, ["process", "clock"])
        if not any(fault.kind in _KILLS and fault.target == write.replica for fault in faults):
            line = (stored, f"{slot.series}@{iso(slot.start)}")
            verdict.require(line in logged[write.replica], f"{write.replica} never logged {line}")

    verdict.count("Graph calls", len(evidence.graph_calls))
    for call in evidence.graph_calls:
        verdict.require(call.correlation_id, f"a call to Graph had no correlation ID: {call.text[:100]}")
    sent, records = {call.correlation_id for call in evidence.graph_calls}, links(evidence.state)
    for link in evidence.links:
        is_kept = records.get(link.visitor, {}).get("correlation_id") == link.correlation_id
        verdict.require(is_kept, f"{link.correlation_id} is not on its link")
        verdict.require(link.correlation_id in sent, f"{link.correlation_id} never reached Graph")


def no_crashes(evidence: Evidence, verdict: Verdict) -> None:
    verdict.count("replicas", len(evidence.logs))
    verdict.breaches += evidence.bad_exits
    for name, log in evidence.logs.items():
        verdict.breaches += [f"{name}: {line}" for line in log.splitlines() if "panicked" in line]


def _jobs_in(log: str) -> set[tuple[str, str]]:
    lines = (json.loads(line) for line in log.splitlines() if line.startswith("{") and '"job"' in line)
    return {(line.get("correlation_id"), line.get("job")) for line in lines}
