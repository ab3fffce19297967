"""Which fault strikes what, when, and for how long. A seed decides all of it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from random import Random

from .evidence import Evidence, Fault, Layer
from .faults import Faults
from .rig.cluster import NODES
from .rig.fleet import NAMES
from .world import FLOODED, OFFICES, PACED, THROTTLED

# A fault begins this often, on average, so several are in force at once.
GAP = 1.5


@dataclass(frozen=True)
class Kind:
    inflict: Callable[[Faults, str, float], Awaitable[bool]]
    layer: Layer
    targets: Sequence[str]
    seconds: tuple[float, float]


@dataclass(frozen=True)
class Blow:
    kind: Kind
    target: str
    after: float
    seconds: float


def _replicas(*services: str) -> list[str]:
    return [name for name in NAMES if name.startswith(services)]


_ROOMS = [room for tenant in OFFICES for room in tenant.rooms]

_ONE_429 = Kind(Faults.one_429, "upstream", [THROTTLED.name], (1, 1))
_HANG = Kind(Faults.upstream_hangs, "upstream", [FLOODED.name, PACED.name], (2, 6))
_GRAPH_429S = Kind(Faults.graph_429s, "upstream", _ROOMS, (1, 4))
KINDS = [
    _ONE_429,
    _HANG,
    _GRAPH_429S,
    Kind(Faults.storm_of_429s, "upstream", [THROTTLED.name], (2, 7)),
    Kind(Faults.graph_hangs, "upstream", _ROOMS, (2, 8)),
    Kind(Faults.kill, "process", _replicas("slot"), (0, 4)),
    Kind(Faults.kill, "process", _replicas("room"), (0, 4)),
    Kind(Faults.kill, "process", _replicas("scheduler"), (0, 12)),
    Kind(Faults.freeze, "process", _replicas("slot", "room"), (2, 25)),
    Kind(Faults.freeze, "process", _replicas("scheduler"), (2, 15)),
    Kind(Faults.freeze_mid_round, "process", _replicas("room"), (0, 2)),
    Kind(Faults.clock_ahead, "clock", _replicas("slot", "room", "scheduler"), (4, 15)),
    Kind(Faults.clock_behind, "clock", _replicas("slot", "room", "scheduler"), (4, 15)),
    Kind(Faults.start_with_wrong_clock, "clock", _replicas("slot", "room", "scheduler"), (4, 15)),
    Kind(Faults.cut, "broker", NAMES, (1, 4)),
    Kind(Faults.stall, "broker", NAMES, (3, 35)),
    Kind(Faults.lose_node, "broker", NODES, (1, 6)),
    Kind(Faults.memory_alarm, "broker", NODES, (3, 14)),
    Kind(Faults.store_throttles, "store", NAMES, (2, 8)),
    Kind(Faults.store_drops_replies, "store", _replicas("slot", "room", "scheduler"), (2, 8)),
    Kind(Faults.store_stalls, "store", NAMES, (2, 7)),
]

# Every trial opens with these, on a healthy fleet, to see what one tenant's troubles do to the others.
TENANT_PHASE = [
    Blow(_GRAPH_429S, _ROOMS[0], after=1, seconds=1),
    Blow(_ONE_429, THROTTLED.name, after=3, seconds=1),
    Blow(_HANG, PACED.name, after=4, seconds=6),
]


def draw(random: Random, count: int, longest: float) -> list[Blow]:
    """Kinds are dealt like cards, so that each comes up once before any comes up twice."""
    kinds: list[Kind] = []
    while len(kinds) < count:
        kinds += random.sample(KINDS, len(KINDS))
    return [
        Blow(
            kind,
            target=random.choice(kind.targets),
            after=GAP * (n + random.random()),
            seconds=min(longest, random.uniform(*kind.seconds)),
        )
        for n, kind in enumerate(kinds[:count])
    ]


async def strike(blows: list[Blow], faults: Faults, evidence: Evidence) -> None:
    """Returns when all have healed. Faults that would undo each other, or cost the quorum, take turns."""
    turns: defaultdict[tuple[Layer, str], asyncio.Lock] = defaultdict(asyncio.Lock)

    async def land(blow: Blow) -> None:
        await asyncio.sleep(blow.after)
        kind, target = blow.kind, blow.target
        async with turns[kind.layer, "cluster" if target in NODES else target]:
            fault = Fault(kind.inflict.__name__, kind.layer, target, time.time())
            evidence.faults.append(fault)
            fault.felt = await kind.inflict(faults, target, blow.seconds)
            fault.ended = time.time()

    async with asyncio.TaskGroup() as group:
        for blow in blows:
            group.create_task(land(blow))
