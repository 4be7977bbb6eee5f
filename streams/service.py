"""Running a sink or a source, with metrics and health, until the process is told to stop."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress

from msgspec.structs import replace

from schemas.config.settings import Config
from streams.kafka.clients import client_options
from streams.monitoring.logs import configure_logs
from streams.monitoring.server import serve
from streams.monitoring.vitals import Vitals


async def run_service(
    config: Config, metrics: Vitals, metrics_port: int | None, work: Callable[[], Coroutine[None, None, None]]
) -> None:
    """A Kafka that is down is waited for."""
    client_options(config.broker)  # a missing password or certificate is not worth waiting for
    configure_logs(config.monitoring)
    task = asyncio.create_task(work())
    for stop in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(stop, task.cancel)
    server = await serve(replace(config.monitoring, port=metrics_port), metrics)
    try:
        with suppress(asyncio.CancelledError):
            await task
    finally:
        await server.cleanup()
