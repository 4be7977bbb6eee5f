"""Every topic of the service with its settings, and creating those that are missing."""

import asyncio
from typing import get_args

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from schemas.config.detection import Source
from schemas.config.settings import Config
from schemas.errors import InputError
from streams.kafka.clients import CONNECT_TIMEOUT_S, admin_client

MAX_MESSAGE_BYTES = 1_000_000  # under Kafka's default limit, with room for a key and headers
_HOUR_MS = 3_600_000

LOG, FEATURES, STATE, BELIEFS = "site-log", "features", "state-changelog", "beliefs"
INCIDENT_READINGS = "incident-readings"


def evidence_topic(source: str) -> str:
    return f"evidence-{source}"


def _kept(hours: int) -> dict[str, str]:
    # Kafka expires whole segments, so these must roll well within the retention.
    return {"cleanup.policy": "delete", "retention.ms": str(hours * _HOUR_MS), "segment.ms": str(hours * _HOUR_MS // 6)}


_INPUT = _kept(7 * 24) | {"message.timestamp.type": "LogAppendTime"}
_FOR_GOOD = {"cleanup.policy": "delete", "retention.ms": "-1"}  # what is open now may have been raised long ago
_PASSING = _kept(1) | {"segment.bytes": str(128 << 20)}  # read at once, and never again
_SNAPSHOTS = _FOR_GOOD | {"segment.bytes": str(64 << 20)}  # a worker deletes the old ones when a new one is whole

# A site lives in the same partition of each of these, so they must all have the same number.
BY_SITE = {
    LOG: _kept(72) | {"message.timestamp.type": "LogAppendTime"},
    FEATURES: _PASSING,
    **{evidence_topic(source): _PASSING for source in get_args(Source)},
    STATE: _SNAPSHOTS,
    BELIEFS: _kept(24),
}
_SINGLE = {
    "commands": _INPUT,
    "site-factors": _INPUT,
    "alarms": _FOR_GOOD,
    "faults": _FOR_GOOD,
    "notices": _FOR_GOOD,
    "risk-grades": _FOR_GOOD,
    INCIDENT_READINGS: _FOR_GOOD,
    "rejects": _kept(7 * 24),
}
_SAFETY = {"retention.bytes": "-1", "unclean.leader.election.enable": "false", "max.message.bytes": "1048588"}


async def ensure_topics(config: Config) -> dict[str, int]:
    """Create our missing topics, leave the others as they are, and give every topic's number of partitions."""
    broker = config.broker
    async with admin_client(broker) as admin:
        try:
            counts = await partition_counts(admin)
            replicas = broker.replicas or min(3, len((await admin.describe_cluster())["brokers"]))
            safety = _SAFETY | {"min.insync.replicas": str(min(2, max(1, replicas - 1)))}
            by_site = counts.get(broker.topic(LOG), broker.partitions)
            plans = {mapping.topic: (broker.partitions, _INPUT) for mapping in config.mappings if mapping.topic}
            plans |= {broker.topic("readings"): (broker.partitions, _INPUT)}
            plans |= {broker.topic(name): (1, settings) for name, settings in _SINGLE.items()}
            plans |= {broker.topic(name): (by_site, settings) for name, settings in BY_SITE.items()}
            missing = [
                NewTopic(topic, partitions, replicas, topic_configs=settings | safety)
                for topic, (partitions, settings) in plans.items()
                if topic not in counts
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
