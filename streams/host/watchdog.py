"""Ending a worker that has stopped making progress, so that its supervisor and its peers can take over."""

import faulthandler
import time

from schemas.errors import InputError


class Watchdog:
    def __init__(self, patience_s: float) -> None:
        self._patience_s, self._fed_s = patience_s, time.monotonic()

    def feed(self) -> None:
        self._fed_s = time.monotonic()

    def check(self) -> None:
        """Call this every second or so. If even that stops, a thread outside Python says where and ends the process."""
        faulthandler.dump_traceback_later(self._patience_s, exit=True)
        if time.monotonic() - self._fed_s > self._patience_s:
            raise InputError(f"no progress for {self._patience_s:.0f} s: Kafka is unreachable or does not take writes")
