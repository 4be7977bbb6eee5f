"""A worker and topics for the demo alone, so that simulated alarms reach nobody. Run as a module, it is that worker."""

import asyncio
import os
import secrets
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec
from aiokafka.errors import KafkaError
from msgspec.structs import replace

from emberwatch.command_client import ask, open_incidents
from emberwatch.commands import settings
from emberwatch.demo.story import GATEWAY_OF, SITE, with_the_mall
from schemas.commands import Close, Command, Retire
from schemas.config.broker import Broker
from schemas.config.outputs import Monitoring
from schemas.config.settings import Config
from schemas.errors import InputError
from streams.kafka.clients import admin_client, safe_producer
from streams.kafka.topics import ensure_topics

_BY, _ANSWER_WITHIN_S = "the demo", 30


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


async def leave_service(broker: Broker) -> None:
    """Take the mall out of a running service, where it would stay as a quiet site with open alarms."""
    await _command(broker, [Retire(site=SITE, by=_BY, room=room) for room in GATEWAY_OF])
    incidents = [event.incident for event in await open_incidents(broker) if event.site == SITE]
    await _command(broker, [Close(site=SITE, by=_BY, incident=name, verdict="test") for name in incidents])


async def _command(broker: Broker, commands: list[Command]) -> None:
    """Commands are carried out in order, so only the last one's answer is waited for."""
    if commands:
        async with safe_producer(broker) as producer:
            for command in commands[:-1]:
                await producer.send_and_wait(broker.topic("commands"), msgspec.json.encode(command))
        await ask(broker, replace(commands[-1], id=secrets.token_hex(8)), _ANSWER_WITHIN_S)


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
