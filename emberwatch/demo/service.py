"""A worker and topics for the demo alone, so that simulated alarms reach nobody. Run as a module, it is that worker."""

import asyncio
import os
import secrets
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from aiokafka.errors import KafkaError
from msgspec.structs import replace

from emberwatch.commands import settings
from emberwatch.demo.story import with_the_mall
from schemas.config.outputs import Monitoring
from schemas.config.settings import Config
from schemas.errors import InputError
from streams.kafka.clients import admin_client
from streams.kafka.topics import ensure_topics


@asynccontextmanager
async def own_service(config: Config, config_file: Path | None) -> AsyncIterator[Config]:
    """The prefix is new each time, since the last demo's incidents and baselines would spoil the story."""
    broker = replace(config.broker, prefix=f"emberwatch-demo-{secrets.token_hex(4)}.")
    config = with_the_mall(replace(config, broker=broker))
    topics = [topic for topic in await ensure_topics(config) if topic.startswith(broker.prefix)]
    arguments = ["-P", "-m", __name__, broker.servers, broker.prefix, str(config_file or "")]
    worker = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, stdin=asyncio.subprocess.PIPE, start_new_session=True
    )
    try:
        yield config
    finally:
        await worker.communicate(b"stop")
        with suppress(InputError, KafkaError):
            async with admin_client(broker) as admin:
                await admin.delete_topics(topics)


def _work(servers: str, prefix: str, config_file: str) -> None:
    from streams.app.process import run_worker

    def end_with_the_demo() -> None:
        sys.stdin.read()  # until the demo closes the pipe, or dies
        os._exit(0)

    threading.Thread(target=end_with_the_demo, daemon=True).start()
    config = with_the_mall(settings(Path(config_file) if config_file else None, servers, prefix))
    run_worker(replace(config, monitoring=Monitoring(log_level="warning")))


if __name__ == "__main__":
    _work(*sys.argv[1:])
