"""The Faust topology.

inputs -> ingest -> site log -> features -> features -+-> one agent a model -> its evidence -+-> decide -> events
                                                      +---------------------------------------+
"""

from collections.abc import Collection
from typing import Any, cast, get_args

from faust.types import StreamT, TopicT

from schemas.config.detection import Source
from schemas.config.settings import Config
from streams.host.overrides import App, StateTable, Tenant, Unchanged
from streams.host.term import Delivery
from streams.kafka.topics import FEATURES, LOG, STATE, evidence_topic


def create_app(config: Config, input_topics: Collection[str], tenant: Tenant) -> tuple[App, StateTable]:
    app = App(config.broker, tenant)

    def topic(*names: str) -> TopicT:
        return app.topic(*names, schema=Unchanged(), acks=False)

    def ours(*names: str) -> TopicT:
        return topic(*map(config.broker.topic, names))

    changelog = app.topic(config.broker.topic(STATE), acks=False, allow_empty=True)
    table = app.Table("state", key_type=bytes, value_type=bytes, changelog_topic=changelog)

    @app.agent(topic(*input_topics), name="ingest")
    async def ingest(deliveries: StreamT[Delivery]) -> None:
        async for delivery in deliveries:
            with delivery as term:
                await term.intake.ingest(delivery.content)

    @app.agent(ours(LOG), name="features")
    async def features(deliveries: StreamT[Delivery]) -> None:
        async for delivery in deliveries:
            with delivery as term:
                await term.observe(delivery.content)

    def add_model(source: str) -> None:
        @app.agent(ours(FEATURES), name=source)
        async def model(deliveries: StreamT[Delivery]) -> None:
            async for delivery in deliveries:
                with delivery as term:
                    await term.weigh(source, delivery.content)

    for source in config.detection.evidence:
        add_model(source)

    # Every model's topic, used or not: workers with different models then still agree on the assignment.
    @app.agent(ours(FEATURES, *map(evidence_topic, get_args(Source))), name="decide")
    async def decide(deliveries: StreamT[Delivery]) -> None:
        async for delivery in deliveries:
            with delivery as term:
                if delivery.topic == config.broker.topic(FEATURES):
                    term.await_evidence(delivery.content)
                else:
                    await term.conclude(delivery.content)

    return app, cast(StateTable, cast(Any, table))
