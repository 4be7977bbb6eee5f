"""Running a sink's tasks side by side, with metrics and health, until the process is told to stop."""

from collections.abc import Callable, Coroutine
from functools import partial

from schemas.config.settings import Config
from streams.monitoring.sinks import SinkMetrics
from streams.service import run_service

Work = Callable[[SinkMetrics], Coroutine[None, None, None]]


async def run_sink(config: Config, parts: list[str], metrics_port: int | None, work: Work) -> None:
    """`parts` are those whose health is reported. A Kafka that is down is waited for."""
    metrics = SinkMetrics(parts)
    await run_service(config, metrics, metrics_port, partial(work, metrics))
