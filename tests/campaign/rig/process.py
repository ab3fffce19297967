"""A process of the product, with a clean environment, a log file, and a clock that can be set wrong."""

import asyncio
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path

_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "PACELINE_LOG_FORMAT": "json",
}


class Process:
    def __init__(self, name: str, folder: Path, *command: str | Path, faketime: Path | None = None) -> None:
        self.name, self._command = name, command
        self._log, self._clock = folder / f"{name}.log", folder / f"{name}.clock"
        self._environment = {**_ENVIRONMENT, "HOME": str(folder)}
        if faketime:
            self.set_clock(0)
            # As on a real machine, setting the time leaves the monotonic clock alone.
            self._environment |= {
                "LD_PRELOAD": str(faketime),
                "FAKETIME_TIMESTAMP_FILE": str(self._clock),
                "FAKETIME_CACHE_DURATION": "1",
                "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            }
        self.start()

    def start(self) -> None:
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                self._command, env=self._environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    @property
    def status(self) -> int | None:
        """`None` while it runs."""
        return self._child.poll()

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def signal(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def set_clock(self, offset: int) -> None:
        # Renamed into place, since the process may read it at any moment.
        draft = self._clock.with_suffix(".draft")
        draft.write_text(f"{offset:+d}\n")
        draft.rename(self._clock)

    async def says(self, text: str) -> None:
        await until(lambda: self.status is not None or text in self.log(), 120)
        if text not in self.log():
            raise RuntimeError(f"{self.name} never said {text!r}:\n{self.log()[-2000:]}")

    async def ends(self, seconds: float) -> int | None:
        await until(lambda: self.status is not None, seconds)
        return self.status


async def until(condition: Callable[[], object], seconds: float) -> bool:
    """Whether the condition came true in time."""
    deadline = asyncio.get_running_loop().time() + seconds
    while not condition():
        if asyncio.get_running_loop().time() > deadline:
            return False
        await asyncio.sleep(0.1)
    return True
