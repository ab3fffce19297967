"""Calls the API through `paceline_client`, which the test has just generated, and prints what it saw."""

import io
import json
import sys

from paceline_client import AuthenticatedClient
from paceline_client.api.default import (
    get_gaps,
    get_points,
    get_status,
    list_dead,
    list_tenants,
    post_backfill,
    post_jobs,
)
from paceline_client.models import BackfillRequest
from paceline_client.types import File

SERIES = ("acme", "ai_response_count")
START, END = "2025-12-03T10:23:00Z", "2025-12-03T10:23:15Z"


def main(url: str, token: str, job: str) -> None:
    client = AuthenticatedClient(base_url=url, token=token)
    points = get_points.sync(*SERIES, client=client, from_=START, to=END)
    gaps = get_gaps.sync(*SERIES, client=client, from_=START, to=END)
    backfill = post_backfill.sync(*SERIES, client=client, body=BackfillRequest(from_=START, to=END))
    published = post_jobs.sync(client=client, body=File(payload=io.BytesIO(job.encode())))
    seen = {
        "tenants": [tenant.tenant for tenant in list_tenants.sync(client=client).tenants],
        "values": [round(point.value) for point in points.points],
        "missing": [gap.slots for gap in gaps.gaps],
        "backfilled": backfill.queued,
        "published": published.queued,
        "dead": len(list_dead.sync(client=client).letters),
        "status": type(get_status.sync(client=client)).__name__,
        "refusal": type(get_points.sync("nonesuch", "x", client=client)).__name__,
    }
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
