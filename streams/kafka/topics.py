"""Every topic of the service with its settings: creating those that are missing, and mending the others."""

import asyncio
import logging
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from schemas.config.broker import Broker
from schemas.config.settings import Config
from schemas.errors import InputError
from streams.kafka.clients import CONNECT_TIMEOUT_S, admin_client

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 1_000_000  # under Kafka's default limit, with room for a key and headers
_HOUR_MS = 3_600_000

LOG, STATE, BELIEFS = "site-log", "state-changelog", "beliefs"
INCIDENT_READINGS = "incident-readings"


def _kept(hours: int) -> dict[str, str]:
    # Kafka expires whole segments, so these must roll well within the retention.
    return {"cleanup.policy": "delete", "retention.ms": str(hours * _HOUR_MS), "segment.ms": str(hours * _HOUR_MS // 6)}


_INPUT = _kept(7 * 24) | {"message.timestamp.type": "LogAppendTime"}
_FOR_GOOD = {"cleanup.policy": "delete", "retention.ms": "-1"}  # what is open now may have been raised long ago
_CHECKPOINTS = _FOR_GOOD | {"segment.bytes": str(64 << 20)}  # a worker deletes the old ones when a new one is whole

# A site lives in the same partition of each of these, so they must all have the same number.
BY_SITE = {
    LOG: _kept(72) | {"message.timestamp.type": "LogAppendTime"},
    STATE: _CHECKPOINTS,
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
# Hosted brokers keep these to themselves, and the service works without them.
_OPTIONAL = {"segment.ms", "segment.bytes", "min.insync.replicas", "unclean.leader.election.enable"}
_SET_ON_TOPIC = 1  # the source of a setting

Settings = dict[str, str]


async def ensure_topics(config: Config) -> dict[str, int]:
    """Create our missing topics, mend the others, and give every topic's number of partitions."""
    broker = config.broker
    async with admin_client(broker) as admin:
        try:
            counts = await partition_counts(admin)
            replicas = broker.replicas or min(3, len((await admin.describe_cluster())["brokers"]))
            safety = _SAFETY | {"min.insync.replicas": str(min(2, max(1, replicas - 1)))}
            by_site = counts.get(broker.topic(LOG), broker.partitions)
            ours = {broker.topic("readings"): (broker.partitions, _INPUT)}
            ours |= {broker.topic(name): (1, settings) for name, settings in _SINGLE.items()}
            ours |= {broker.topic(name): (by_site, settings) for name, settings in BY_SITE.items()}
            plans = {mapping.topic: (broker.partitions, _INPUT) for mapping in config.mappings if mapping.topic} | ours

            try:
                if counts.get(beliefs := broker.topic(BELIEFS), by_site) < by_site:  # it holds no state, so it may grow
                    await admin.create_partitions({beliefs: NewPartitions(by_site)})
                    counts[beliefs] = by_site
                await _mend(admin, {topic: plan[1] | safety for topic, plan in ours.items() if topic in counts})
            except KafkaError as error:
                log.warning("The settings of the topics could not be checked and mended: %r", error)
            missing = [
                NewTopic(topic, partitions, replicas, topic_configs=settings | safety)
                for topic, (partitions, settings) in plans.items()
                if topic not in counts
            ]
            return await _create(admin, missing) | counts if missing else counts
        except (KafkaError, TimeoutError) as error:
            raise InputError(f"Kafka at {broker.servers} did not set up the topics ({error!r})") from error


def check_partitions(broker: Broker, counts: dict[str, int]) -> None:
    site_log = broker.topic(LOG)
    for topic in map(broker.topic, BY_SITE):
        if counts[topic] != counts[site_log]:
            raise InputError(
                f"{topic} has {counts[topic]} partitions and {site_log} has {counts[site_log]}, but they must agree "
                f"and never change. If {site_log} is as it was, delete {topic}; if not, start under a new prefix"
            )


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    return {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics() if topic["partitions"]}


async def _create(admin: AIOKafkaAdminClient, topics: list[NewTopic]) -> dict[str, int]:
    if refused := await _refusals(admin, topics):
        again = [topic for topic in topics if topic.name in refused]
        for topic in again:
            topic.topic_configs = {key: value for key, value in topic.topic_configs.items() if key not in _OPTIONAL}
        for name, message in (await _refusals(admin, again)).items():
            raise InputError(f"Kafka refuses to create the topic {name}: {message}")
        log.warning("Topics were created without their optional settings: %s", next(iter(refused.values())))
    async with asyncio.timeout(CONNECT_TIMEOUT_S):
        while not {topic.name for topic in topics} <= (counts := await partition_counts(admin)).keys():
            await asyncio.sleep(0.1)
    return counts


async def _refusals(admin: AIOKafkaAdminClient, topics: list[NewTopic]) -> dict[str, str]:
    errors = (await admin.create_topics(topics)).topic_errors
    return {name: message for name, code, message in errors if code and for_code(code) is not TopicAlreadyExistsError}


async def _mend(admin: AIOKafkaAdminClient, wanted: dict[str, Settings]) -> None:
    """Put right what a topic only has from the broker's defaults. What somebody has set on it is only reported."""
    answers = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic) for topic in wanted])
    for _, _, _, topic, entries in (resource for answer in answers for resource in answer.resources):
        found = {entry[0]: entry[1] for entry in entries}
        chosen = {entry[0]: entry[1] for entry in entries if entry[3] == _SET_ON_TOPIC}
        wrong = {
            key: value for key, value in wanted[topic].items() if key in found and _is_worse(key, found[key], value)
        }
        if inherited := {key: value for key, value in wrong.items() if key not in chosen}:
            # This call replaces all of a topic's settings.
            (answer,) = await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, chosen | inherited)])
            if not answer.resources[0][0]:
                log.warning("%s had the broker's defaults, and now has %s", topic, _listed(inherited))
                wrong = {key: value for key, value in wrong.items() if key in chosen}
        if wrong:
            remedy = f"kafka-configs.sh --alter --topic {topic} --add-config {_listed(wrong)}"
            log.warning("%s may lose messages with %s. Run: %s", topic, _listed({k: found[k] for k in wrong}), remedy)


def _is_worse(key: str, found: Any, wanted: str) -> bool:
    if key in _OPTIONAL or found == wanted:
        return False
    return found != "-1" and (wanted == "-1" or int(found) < int(wanted)) if key.endswith(("ms", "bytes")) else True


def _listed(settings: Settings) -> str:
    return ",".join(f"{key}={value}" for key, value in settings.items())
