"""A client of the API that tries again, as a careful user's would."""

import asyncio
from contextlib import suppress

from aiohttp import ClientError, ClientTimeout

from ..rig.fleet import Fleet
from ..world import OPERATOR_TOKEN, Json


class Api:
    def __init__(self, fleet: Fleet) -> None:
        self._http, self._url = fleet.http, f"http://127.0.0.1:{fleet.shared.api_port}"

    async def ask(
        self, path: str, body: Json = None, token: str = OPERATOR_TOKEN, correlation_id: str = "campaign"
    ) -> tuple[int, Json]:
        """One GET, or with a body one POST. No answer counts as 503."""
        headers = {"authorization": f"Bearer {token}", "x-correlation-id": correlation_id}
        with suppress(ClientError, TimeoutError):
            async with self._http.request(
                "POST" if body else "GET",
                self._url + path,
                json=body,
                headers=headers,
                timeout=ClientTimeout(30),
            ) as reply:
                return reply.status, await reply.json()
        return 503, None

    async def insist(self, path: str, body: Json = None, correlation_id: str = "campaign") -> Json:
        """A request that failed may have taken effect, so this is also where many duplicate jobs come from."""
        for _ in range(120):
            status, reply = await self.ask(path, body, correlation_id=correlation_id)
            if status != 503:
                break
            await asyncio.sleep(1)
        if status >= 300:
            raise RuntimeError(f"the API answered {path} with {status}: {reply}")
        return reply
