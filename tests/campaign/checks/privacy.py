"""Private: a tenant's credentials reach only its own upstream, and its data only its own tokens."""

import json

from ..evidence import Evidence
from ..world import TENANTS
from .verdict import Verdict, clock


def private(evidence: Evidence, verdict: Verdict) -> None:
    keys = {tenant.name: tenant.key for tenant in TENANTS}
    verdict.count("upstream calls", len(evidence.calls) + len(evidence.graph_calls))
    for call in evidence.calls:
        sent = [secret for secret in evidence.secrets if secret in str(call.headers)]
        verdict.require(sent == [keys[call.slot.tenant]], f"the call for {call.slot} carried {sent}")
    for graph_call in evidence.graph_calls:
        owner = evidence.graph_tokens.get(graph_call.token)
        is_own = owner and not _others_in(graph_call.text, owner)
        verdict.require(is_own, f"the Graph token of {owner} was sent with {graph_call.text[:100]}")

    # No two backfills cover the same time, so a job that strayed into another tenant's series shows here.
    first_live = min(slot.start for slot in evidence.live)
    for slot in evidence.points.keys() - evidence.backfilled.keys():
        verdict.require(slot.start >= first_live, f"nobody asked for {slot}")

    verdict.count("refusals of another tenant's token", sum(r.status == 403 for r in evidence.readings))
    for reading in evidence.readings:
        what = f"at {clock(reading.at)} {reading.reader} asked for {reading.path} of {reading.tenant}"
        if reading.reader != reading.tenant:
            verdict.require(reading.status in (403, 503), f"{what}, and got {reading.status}")
        else:
            verdict.require(
                not _others_in(json.dumps(reading.body), reading.tenant), f"{what}, and saw another's"
            )

    for place, text in {**evidence.logs, "the store": str(evidence.state)}.items():
        verdict.breaches += [f"{place} holds {secret[:20]}" for secret in evidence.secrets if secret in text]


def _others_in(text: str, tenant: str) -> bool:
    """Mailboxes are named `…@<tenant>.example`, and visitors `<tenant>-…`."""
    others = (other.name for other in TENANTS if other.name != tenant)
    return any(f"@{name}.example" in text or f'"{name}-' in text for name in others)
