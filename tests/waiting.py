"""Waiting for another process or task. Each gives the condition's first true result."""

import asyncio
import time

PATIENCE_S = 60


def eventually(condition, timeout_s=PATIENCE_S):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return result


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not (result := condition()):
            await asyncio.sleep(0.02)
    return result
