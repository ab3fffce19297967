"""Reads DynamoDB's JSON, and the few stored records that the checks look into."""

import base64

from .evidence import Point, Slot
from .world import Json, unix


def plain(item: Json) -> Json:
    """An item without DynamoDB's type tags. Numbers stay text, so that no digit is lost."""
    return {name: _value(tagged) for name, tagged in item.items()}


def _value(tagged: Json) -> Json:
    [(tag, value)] = tagged.items()
    match tag:
        case "M":
            return plain(value)
        case "L":
            return [_value(element) for element in value]
        case "B":
            return base64.b64decode(value)
        case "NULL":
            return None
    return value


def slot_of(item: Json) -> Slot:
    tenant, _, series = item["metricName"].partition("#")
    return Slot(tenant, series, int(unix(item["slotTime"])))


def point_of(item: Json) -> Point:
    return Point(item["count"], item.get("correlationId"))


def dead_slots(state: list[Json]) -> dict[Slot, str]:
    """The slots that are listed as failed, with their reasons."""
    letters = (item for item in state if item["pk"].startswith("dead#") and item.get("slot"))
    return {
        Slot(item["pk"].removeprefix("dead#"), item["slot"][0], int(unix(item["slot"][1]))): item["reason"]
        for item in letters
    }


def links(state: list[Json]) -> dict[str, Json]:
    """The stored links, by visitor."""
    return {item["visitor_id"]: item for item in state if "visitor_id" in item}
