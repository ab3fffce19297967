"""The store as the campaign reads it, and as each replica reaches it: through a proxy that notes writes."""

import json
import time
from collections.abc import Awaitable, Callable
from functools import partial

from aiohttp import ClientSession, web

from ..evidence import Evidence, Write
from ..items import plain, slot_of
from ..world import METRICS_TABLE, Json
from . import net

# The store checks no signature, but wants one.
_HEADERS = {
    "content-type": "application/x-amz-json-1.0",
    "x-amz-date": "20260101T000000Z",
    "authorization": "AWS4-HMAC-SHA256 Credential=dummy/20260101/us-east-1/dynamodb/aws4_request, "
    "SignedHeaders=host, Signature=0",
}


class Store:
    def __init__(self, http: ClientSession, url: str, evidence: Evidence) -> None:
        self._http, self._url, self._evidence = http, url, evidence
        self._successors: dict[str, Write] = {}
        # By replica. Each is told the rooms that its replica claims, before the replica hears that it has.
        self.on_claim: dict[str, Callable[[str], None]] = {}

    async def call(self, operation: str, **request: Json) -> Json:
        headers = {**_HEADERS, "x-amz-target": f"DynamoDB_20120810.{operation}"}
        async with self._http.post(self._url, data=json.dumps(request), headers=headers) as reply:
            reply.raise_for_status()
            return await reply.json(content_type=None)

    async def scan(self, table: str) -> list[Json]:
        page = await self.call("Scan", TableName=table)
        items = page["Items"]
        while last := page.get("LastEvaluatedKey"):
            page = await self.call("Scan", TableName=table, ExclusiveStartKey=last)
            items += page["Items"]
        return [plain(item) for item in items]

    async def apply(self, replica: str, request: web.BaseRequest, body: bytes) -> web.Response:
        """Passes a replica's request on."""
        reply = await net.relay(self._http, self._url, request, body)
        if reply.status == 200 and request.headers["x-amz-target"].endswith(".PutItem"):
            self._note(json.loads(body), replica)
        return reply

    def _note(self, put: Json, replica: str) -> None:
        write = Write(time.time(), replica, plain(put["Item"]))
        if put["TableName"] == METRICS_TABLE:
            self._evidence.point_writes.setdefault(slot_of(write.item), []).append(write)
        elif write.item["sk"].startswith("room#"):
            self._note_room(write, plain(put["ExpressionAttributeValues"]).get(":seen"))
        elif write.item["sk"].startswith("bookings#"):
            room, version, index = write.item["sk"].replace(" ", "#").split("#")[1:]
            chunks = self._evidence.booking_chunks.setdefault((room, int(version)), {})
            chunks[int(index)] = write.item["bytes"]

    def _note_room(self, write: Write, replaced: str | None) -> None:
        writes = self._evidence.room_writes.setdefault(write.item["address"], [])
        if write.replica in self.on_claim and writes and writes[-1].item["fence"] != write.item["fence"]:
            self.on_claim[write.replica](write.item["address"])
        # Replies can overtake each other, but each write names the revision that it replaced.
        if replaced:
            self._successors[replaced] = write
        successor = self._successors.get(write.item["revision"])
        writes.insert(writes.index(successor) if successor else len(writes), write)


# Stands between a request and its reply. It is given the request, and a way to have it applied.
Meddler = Callable[[web.BaseRequest, Callable[[], Awaitable[web.Response]]], Awaitable[web.Response]]


class StoreProxy:
    """One replica's way to the store."""

    def __init__(self, store: Store, replica: str) -> None:
        self._store, self._replica = store, replica
        self.meddler: Meddler | None = None

    async def handle(self, request: web.BaseRequest) -> web.Response:
        apply = partial(self._store.apply, self._replica, request, await net.body_of(request))
        return await (self.meddler(request, apply) if self.meddler else apply())
