"""The console shows a sink that is not running."""

import asyncio

import msgspec
from aiokafka import AIOKafkaConsumer

from emberwatch.console import sinks
from emberwatch.console.board import Board
from schemas.config.settings import Config
from streams.kafka.clients import admin_client
from streams.kafka.topics import ensure_topics
from tests.waiting import until


async def test_a_sink_in_the_settings_is_a_fault_while_it_does_not_run(broker, prefix, monkeypatch):
    monkeypatch.setattr(sinks, "CHECK_EVERY_S", 0.05)
    settings = {
        "broker": {"servers": broker, "prefix": prefix, "partitions": 1},
        "monitoring": {"outage_after_s": 0.1},
        "contacts": [{"name": "guard", "url_env": "URL"}],
        "webhooks": [{"name": "desk", "url": "http://127.0.0.1"}],
    }
    board = Board(config := msgspec.convert(settings, Config))
    await ensure_topics(config)

    async def stopped(*parts):
        await until(lambda: {fault.recipient for fault in board.service_faults()} == set(parts))

    async with admin_client(config.broker) as admin:
        watching = asyncio.create_task(sinks.watch_sinks(admin, config, board))
        await stopped("notify", "webhook-desk")
        group = config.broker.group("sink-notify")
        async with AIOKafkaConsumer(config.broker.topic("alarms"), bootstrap_servers=broker, group_id=group):
            await stopped("webhook-desk")
        await stopped("notify", "webhook-desk")
        watching.cancel()
