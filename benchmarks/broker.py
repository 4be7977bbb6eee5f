"""The Kafka that a benchmark runs on."""

import argparse
import asyncio
import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from schemas.config.broker import Broker
from tests.kafka.cluster import Cluster
from tests.kafka.fixtures import delete_topics


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--broker", metavar="HOST:PORT", help="a running Kafka; one is started unless given")
    return parser


@contextmanager
def kafka(servers: str | None) -> Iterator[str]:
    """These servers, or a broker that runs for as long as the block."""
    if servers:
        yield servers
    else:
        with TemporaryDirectory() as folder, Cluster(folder) as cluster:
            yield cluster.servers


@contextmanager
def own_topics(servers: str, **settings: int) -> Iterator[Broker]:
    """A new prefix, whose topics are deleted afterwards."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it retries while a new topic finds its leader
    broker = Broker(servers, f"bench-{uuid.uuid4().hex[:8]}.", **settings)
    try:
        yield broker
    finally:
        asyncio.run(delete_topics(servers, broker.prefix))
