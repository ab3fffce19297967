"""Steers the RabbitMQ cluster that scripts/campaign has started."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

NODES = ("node-1", "node-2", "node-3")
_SCRIPT = Path(__file__).parents[3] / "scripts/rabbitmq"


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.nodes = {name: folder.resolve() / name.removeprefix("node-") for name in NODES}
        self.ports = [int((node / "port").read_text()) for node in self.nodes.values()]

    async def run(self, action: str, node: Path, *arguments: str) -> str:
        process = await asyncio.create_subprocess_exec(
            _SCRIPT,
            action,
            node,
            *arguments,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            output, _ = await process.communicate()
        except asyncio.CancelledError:
            process.kill()
            raise
        if process.returncode:
            raise RuntimeError(f"`rabbitmq {action} {node} {' '.join(arguments)}` failed: {output.decode()}")
        return output.decode()

    @asynccontextmanager
    async def virtual_host(self, name: str) -> AsyncIterator[None]:
        """Keeps one trial's queues from weighing on the next."""
        node = self.nodes[NODES[0]]
        await self.run("ctl", node, "add_vhost", name)
        await self.run("ctl", node, "set_permissions", "--vhost", name, "guest", ".*", ".*", ".*")
        yield
        await self.run("ctl", node, "delete_vhost", name)
