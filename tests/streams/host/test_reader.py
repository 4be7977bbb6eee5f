import asyncio

from aiokafka.admin import NewTopic

from schemas.config.broker import Broker
from streams.host.reader import Reader
from streams.kafka.clients import admin_client
from tests.kafka.cluster import Cluster


def test_only_a_settled_leader_may_say_that_a_partition_is_at_its_end(tmp_path):
    async def ask(broker):
        async with admin_client(broker) as admin:
            await admin.create_topics([NewTopic("t", 1, 2)])
        reader, positions = Reader(broker, ["t"]), {("t", 0): 0}
        await reader.start()
        while not await reader.fetch(positions, 1000):
            await asyncio.sleep(0.1)
        await asyncio.sleep(1)  # for the follower to learn of the topic
        leader = reader._leader(("t", 0))
        assert [(batch.lag, batch.is_sure) for batch in await reader.fetch(positions, 1000)] == [(0, True)]
        assert await reader._fetch_from(1 - leader, positions, 1000) == []
        reader._led_since_s["t", 0] = 1 - leader, 0
        assert [batch.is_sure for batch in await reader.fetch(positions, 1000)] == [False]
        await reader.stop()

    with Cluster(tmp_path, size=2) as cluster:
        asyncio.run(asyncio.wait_for(ask(Broker(cluster.servers)), 120))
