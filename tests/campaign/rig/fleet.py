"""Starts everything that one trial needs, in order, and ties its end to an exit stack."""

import signal
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from aiohttp import ClientSession, TCPConnector

from .. import world
from ..evidence import Evidence
from . import net
from .cluster import Cluster
from .process import Process
from .store import Store, StoreProxy
from .upstreams import Upstreams
from .wire import Wire

REPLICAS = {"scheduler": 2, "slot-worker": 3, "room-worker": 2, "api": 1}
NAMES = [f"{service}-{n + 1}" for service, count in REPLICAS.items() for n in range(count)]


@dataclass(frozen=True)
class Tools:
    binaries: Path
    faketime: Path
    cluster: Cluster


@dataclass(frozen=True)
class Replica:
    process: Process
    wire: Wire
    store: StoreProxy


@dataclass(frozen=True)
class Fleet:
    http: ClientSession
    cluster: Cluster
    store: Store
    upstreams: Upstreams
    shared: world.Shared
    replicas: dict[str, Replica]

    async def stop(self) -> list[str]:
        """Stops the replicas as an orchestrator would, and names those that did not go quietly."""
        processes = [replica.process for replica in self.replicas.values()]
        bad = [f"{p.name} ended by itself, with status {p.status}" for p in processes if p.status is not None]
        running = [process for process in processes if process.status is None]
        for process in running:
            process.signal(signal.SIGTERM)
        return bad + [
            f"{p.name} has status {p.status} after SIGTERM" for p in running if await p.ends(30) != 0
        ]


async def start(tools: Tools, folder: Path, evidence: Evidence, stack: AsyncExitStack) -> Fleet:
    await stack.enter_async_context(tools.cluster.virtual_host(folder.name))
    http = await stack.enter_async_context(ClientSession(connector=TCPConnector(limit=0)))
    cli = tools.binaries / "paceline"

    async def server(command: str, *options: str | Path) -> str:
        address = f"127.0.0.1:{net.free_port()}"
        process = Process(command, folder, cli, command, "--listen", address, *options)
        stack.callback(process.kill)
        await process.says(address)
        return f"http://{address}"

    store = Store(http, await server("store", "--data", folder / "store"), evidence)
    upstreams = Upstreams(http, await server("simulate"), evidence)
    await upstreams.open_offices()
    for tenant in world.TENANTS:
        await upstreams.set_failures(tenant)
    graph_url = await net.serve(upstreams.relay_graph, stack)
    first_slot = int(time.time()) // world.SLOT * world.SLOT
    shared = world.Shared(first_slot, net.free_port(), upstreams.url, graph_url, upstreams.directories)

    async def launch(name: str, *command: str | Path, faketime: Path | None = None) -> Replica:
        wire, proxy, config = Wire(), StoreProxy(store, name), folder / f"{name}.toml"
        ports = [await wire.lead_to(port, stack) for port in tools.cluster.ports]
        urls = [f"amqp://guest:guest@127.0.0.1:{port}/{folder.name}" for port in ports]
        config.write_text(world.config(shared, name, urls, await net.serve(proxy.handle, stack)))
        process = Process(name, folder, *command, "--config", config, faketime=faketime)
        stack.callback(process.kill)
        return Replica(process, wire, proxy)

    setup = (await launch("setup", cli, "setup")).process
    if await setup.ends(120) != 0:
        raise RuntimeError(f"`paceline setup` failed:\n{setup.log()}")
    replicas = {
        name: await launch(
            name, tools.binaries / f"paceline-{name.rpartition('-')[0]}", faketime=tools.faketime
        )
        for name in NAMES
    }
    for replica in replicas.values():
        await replica.process.says("connected to the broker")
    return Fleet(http, tools.cluster, store, upstreams, shared, replicas)
