"""Ending a worker that has stopped making progress, so that its supervisor and its peers can take over."""

import asyncio
import faulthandler
import math
import time
from typing import NoReturn

from schemas.errors import InputError

_patience_s, _fed_s, _armed_s = 0.0, 0.0, -math.inf  # of the process, which has one timer


def feed() -> None:
    global _fed_s
    _fed_s = time.monotonic()
    _arm()


async def watch(patience_s: float) -> NoReturn:
    global _patience_s
    _patience_s = patience_s
    feed()
    while time.monotonic() - _fed_s <= patience_s:
        _arm()
        await asyncio.sleep(1)
    raise InputError(f"no progress for {patience_s:.0f} s: Kafka is unreachable or does not take writes")


def _arm() -> None:
    """If the event loop itself stops, a thread outside Python says where and ends the process."""
    global _armed_s
    if _patience_s and (now_s := time.monotonic()) - _armed_s > _patience_s / 10:  # each call starts a thread
        _armed_s = now_s
        faulthandler.dump_traceback_later(1.1 * _patience_s, exit=True)
