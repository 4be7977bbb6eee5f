"""A sink cannot tell of its own end, so the console looks whether each one in the settings is running."""

import asyncio
import time
from contextlib import suppress
from typing import NoReturn

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError, for_code

from emberwatch.console.board import Board
from schemas.config.settings import Config
from streams.monitoring.liveness import BROKER_SILENCE_S

CHECK_EVERY_S = 5.0


async def watch_sinks(admin: AIOKafkaAdminClient, config: Config, board: Board) -> NoReturn:
    """A sink is running while its consumer group has a member."""
    reasons = {
        f"webhook-{it.name}": f"No sink serves the webhook {it.name}, so it would miss a fire" for it in config.webhooks
    }
    if config.contacts:
        reasons["notify"] = "The notify sink is not running, so no contact would be told of a fire"
    seen_s = dict.fromkeys(reasons, time.monotonic())
    while True:
        await asyncio.sleep(CHECK_EVERY_S)
        for part, reason in reasons.items():
            with suppress(KafkaError, TimeoutError):
                if await asyncio.wait_for(_has_member(admin, config.broker.group(f"sink-{part}")), BROKER_SILENCE_S):
                    seen_s[part] = time.monotonic()
                    board.stopped_sinks.clear(part, board.liveness.now_s(), "")
                elif time.monotonic() - seen_s[part] >= config.monitoring.outage_after_s:
                    board.stopped_sinks.raise_fault(part, "unreachable", board.liveness.now_s(), reason, recipient=part)


async def _has_member(admin: AIOKafkaAdminClient, group: str) -> bool:
    (answer,) = await admin.describe_consumer_groups([group])
    ((error, _, _, _, _, members, *_),) = answer.groups
    if error:
        raise for_code(error)
    return bool(members)
