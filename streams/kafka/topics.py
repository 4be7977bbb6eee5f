"""Every topic of the service with its settings, and creating those that are missing."""

import asyncio
from typing import get_args

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from schemas.config.detection import Source
from schemas.config.settings import Config
from schemas.errors import InputError
from streams.kafka.clients import CONNECT_TIMEOUT_S, admin_client

MAX_MESSAGE_BYTES = 1_000_000  # under Kafka's default limit, so that no broker needs a setting changed
_HOUR_MS = 3_600_000

INPUTS = ("readings", "commands", "site-factors")
LOG, FEATURES, STATE, BELIEFS = "site-log", "features", "state-changelog", "beliefs"


def evidence_topic(source: str) -> str:
    return f"evidence-{source}"


def _kept(hours: int) -> dict[str, str]:
    # Kafka expires whole segments, so these must roll well within the retention.
    return {"cleanup.policy": "delete", "retention.ms": str(hours * _HOUR_MS), "segment.ms": str(hours * _HOUR_MS // 6)}


_INPUT = _kept(7 * 24) | {"message.timestamp.type": "LogAppendTime"}
_FOR_GOOD = {"cleanup.policy": "delete", "retention.ms": "-1"}  # what is open now may have been raised long ago
_COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(32 << 20), "segment.ms": str(_HOUR_MS // 6)}

# A site lives in the same partition of each of these, so they must all have the same number.
BY_SITE = {
    LOG: _kept(72),
    FEATURES: _kept(72),
    **{evidence_topic(source): _kept(72) for source in get_args(Source)},
    STATE: _COMPACTED,
    BELIEFS: _kept(24),
}
_SINGLE = {
    "commands": _INPUT,
    "site-factors": _INPUT,
    "alarms": _FOR_GOOD,
    "faults": _FOR_GOOD,
    "notices": _FOR_GOOD,
    "risk-grades": _FOR_GOOD,
    "rejects": _kept(7 * 24),
}


async def ensure_topics(config: Config) -> dict[str, int]:
    """Create our missing topics, leave the others as they are, and give every topic's number of partitions."""
    broker = config.broker
    async with admin_client(broker) as admin:
        try:
            counts = await partition_counts(admin)
            replicas = broker.replicas or min(3, len((await admin.describe_cluster())["brokers"]))
            safety = {"min.insync.replicas": str(min(2, max(1, replicas - 1))), "retention.bytes": "-1"}
            by_site = counts.get(broker.topic(LOG), broker.partitions)
            plans = (({"readings": _INPUT}, broker.partitions), (_SINGLE, 1), (BY_SITE, by_site))
            missing = [
                NewTopic(broker.topic(name), partitions, replicas, topic_configs=settings | safety)
                for topics, partitions in plans
                for name, settings in topics.items()
                if broker.topic(name) not in counts
            ]
            return await _create(admin, missing) if missing else counts
        except (KafkaError, TimeoutError) as error:
            raise InputError(f"Kafka at {broker.servers} did not set up the topics ({error!r})") from error


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    return {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics() if topic["partitions"]}


async def _create(admin: AIOKafkaAdminClient, topics: list[NewTopic]) -> dict[str, int]:
    for name, code, message in (await admin.create_topics(topics)).topic_errors:
        if code and for_code(code) is not TopicAlreadyExistsError:
            raise InputError(f"Kafka refuses to create the topic {name}: {message}")
    async with asyncio.timeout(CONNECT_TIMEOUT_S):
        while not {topic.name for topic in topics} <= (counts := await partition_counts(admin)).keys():
            await asyncio.sleep(0.1)
    return counts
