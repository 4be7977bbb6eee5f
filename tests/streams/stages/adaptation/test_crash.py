"""What a room has learned, through a real worker that is killed."""

import asyncio
import time

import cramjam
from aiokafka import AIOKafkaConsumer

from streams.kafka.topics import STATE
from tests.streams.app.rig import Rig


def dusty(began_s):
    """Particles at full scale for 100 s, which warns, between two calm spells."""
    levels = [10] * 30 + [1000] * 10 + [10] * 60
    return [{"node": "cafe", "time": began_s + 10 * k, "pm25_ugm3": level + k % 3} for k, level in enumerate(levels)]


async def stored(broker, *marks):
    """Wait for a checkpoint with these in it, so that the next worker has more to go on than the log."""
    options = {"bootstrap_servers": broker.addresses, "auto_offset_reset": "earliest"}
    async with asyncio.timeout(120), AIOKafkaConsumer(broker.topic(STATE), **options) as checkpoints:
        async for record in checkpoints:
            if all(mark in bytes(cramjam.zstd.decompress(record.value)) for mark in marks):
                return


async def test_a_lesson_survives_a_killed_worker_and_can_then_be_withdrawn(broker, prefix, start_worker):
    async def ask(name, **fields):
        await rig.send([{"command": name, "by": "ann", "id": name, **fields}], "commands")
        return await rig.event(command_id=name)

    async def hear(readings):
        await rig.send([readings])
        await rig.settled("default")
        return len(rig.found(change="raised", type="incident"))

    began_s = time.time() - 4000
    async with Rig(broker, prefix, partitions=1) as rig:
        worker = start_worker()
        assert await hear(dusty(began_s)) == 1
        incident = (await rig.event(type="incident", change="closed"))["incident"]
        assert "has learned" in (await ask("close", incident=incident, verdict="nuisance", cause="dust"))["reason"]
        await stored(rig.broker, b"dust", b"lessons\x91")
        worker.kill()

        start_worker()
        assert await hear(dusty(began_s + 1000)) == 1
        assert "1 verdict (dust: 1)" in (await ask("inspect", room="cafe"))["reason"]
        assert (await ask("withdraw", incident=incident))["applied"]
        assert await hear(dusty(began_s + 2000)) == 2
