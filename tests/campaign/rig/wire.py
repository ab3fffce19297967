"""One replica's TCP connections to the broker, which can be cut or silently stalled."""

import asyncio
from asyncio import StreamReader, StreamWriter
from contextlib import AsyncExitStack, suppress
from functools import partial


class Wire:
    def __init__(self) -> None:
        self._ends: set[StreamWriter] = set()
        self._flowing = asyncio.Event()
        self._flowing.set()

    @property
    def is_used(self) -> bool:
        return bool(self._ends)

    async def lead_to(self, port: int, stack: AsyncExitStack) -> int:
        """Returns a new port, whose connections go to `port`."""
        server = await asyncio.start_server(partial(self._join, port), "127.0.0.1", 0)
        stack.callback(server.close)
        stack.callback(self.cut)
        return int(server.sockets[0].getsockname()[1])

    def cut(self) -> None:
        for end in self._ends:
            end.transport.abort()

    def stall(self) -> None:
        """Nothing passes either way, not even the news that the other side has closed."""
        self._flowing.clear()

    def resume(self) -> None:
        self._flowing.set()

    async def _join(self, port: int, from_client: StreamReader, to_client: StreamWriter) -> None:
        try:
            from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            to_client.transport.abort()
            return
        self._ends |= {to_client, to_server}
        await asyncio.gather(self._pump(from_client, to_server), self._pump(from_server, to_client))
        self._ends -= {to_client, to_server}

    async def _pump(self, source: StreamReader, sink: StreamWriter) -> None:
        with suppress(OSError):
            while data := await source.read(65536):
                await self._flowing.wait()
                if sink.is_closing():
                    break
                sink.write(data)
                await sink.drain()
        await self._flowing.wait()
        sink.close()
