"""Listening on loopback, and relaying HTTP."""

import random
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from aiohttp import ClientSession, web
from yarl import URL

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_HOP_BY_HOP = {"connection", "content-length", "keep-alive", "transfer-encoding"}


def free_port() -> int:
    """From below the range of outgoing connections, so that it stays free until its server has started."""
    for port in random.sample(range(24000, 32000), 100):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise RuntimeError("found no free port")


async def serve(handler: Handler, stack: AsyncExitStack) -> str:
    """Serves until the stack closes, and returns the URL."""
    runner = web.ServerRunner(web.Server(handler, access_log=None), shutdown_timeout=5)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    return f"http://127.0.0.1:{runner.addresses[0][1]}"


async def body_of(request: web.BaseRequest) -> bytes:
    try:
        return await request.read()
    except ConnectionError:
        raise web.HTTPBadRequest(text="the sender was killed mid-request") from None


async def relay(http: ClientSession, origin: str, request: web.BaseRequest, body: bytes) -> web.Response:
    """`Host` and `Date` pass unchanged: links in replies are built on one, and clocks set by the other."""
    url = URL(origin + request.raw_path, encoded=True)
    sent = [(name, value) for name, value in request.headers.items() if name.lower() not in _HOP_BY_HOP]
    async with http.request(request.method, url, headers=sent, data=body, allow_redirects=False) as reply:
        headers = [(name, value) for name, value in reply.headers.items() if name.lower() not in _HOP_BY_HOP]
        return web.Response(status=reply.status, headers=headers, body=await reply.read())


def hang_up(request: web.BaseRequest) -> web.Response:
    if request.transport:
        request.transport.abort()
    return web.Response()
