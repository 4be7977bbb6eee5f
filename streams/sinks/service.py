"""Running destinations side by side, with metrics and health, until the process is told to stop."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import NoReturn

from msgspec.structs import replace

from schemas.config.settings import Config
from streams.kafka.topics import ensure_topics
from streams.monitoring.logs import configure_logs
from streams.monitoring.server import serve
from streams.monitoring.sinks import SinkMetrics
from streams.sinks.feed import Destination, feed

Sideline = Callable[[dict[str, int], SinkMetrics], Coroutine[None, None, NoReturn]]  # given each topic's partitions


async def run_sink(
    config: Config, destinations: list[Destination], metrics_port: int | None, *beside: Sideline
) -> None:
    work = asyncio.create_task(_deliver(config, destinations, metrics_port, *beside))
    for stop in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(stop, work.cancel)
    with suppress(asyncio.CancelledError):
        await work


async def _deliver(
    config: Config, destinations: list[Destination], metrics_port: int | None, *beside: Sideline
) -> None:
    partitions = await ensure_topics(config)
    configure_logs(config.monitoring)
    metrics = SinkMetrics([destination.part for destination in destinations])
    server = await serve(replace(config.monitoring, port=metrics_port), metrics)
    try:
        async with asyncio.TaskGroup() as tasks:
            for destination in destinations:
                tasks.create_task(feed(destination, config.broker, metrics))
            for work in beside:
                tasks.create_task(work(partitions, metrics))
    finally:
        await server.cleanup()
