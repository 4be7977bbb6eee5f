"""A JSON Schema for each public topic and an AsyncAPI document for them all, generated from the types."""

from importlib.metadata import version
from math import isnan
from typing import Annotated, Any

import msgspec

from schemas.channels import CHANNELS
from schemas.commands import Command
from schemas.config.broker import Broker
from schemas.events import TOPIC_OF
from schemas.messages.reading import Reading
from schemas.risk import MAX_DAYS_PER_MESSAGE, SiteFactors

Json = dict[str, Any]

INPUTS: dict[str, tuple[Any, str]] = {
    "readings": (Reading | Annotated[list[Reading], msgspec.Meta(min_length=1)], "One reading, or a list of them."),
    "commands": (Command, "What a person asks of the service. The result comes on the notices topic."),
    "site-factors": (
        SiteFactors | Annotated[list[SiteFactors], msgspec.Meta(max_length=MAX_DAYS_PER_MESSAGE)],
        "The factors of the daily grade, for one day or a list of days.",
    ),
}
TOPICS = INPUTS | {topic: (kind, (kind.__doc__ or "").partition("\n")[0]) for kind, topic in TOPIC_OF.items()}


def json_schema(topic: str) -> Json:
    kind, summary = TOPICS[topic]
    [schema], definitions = _schemas([kind], "#/$defs/{name}")
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": topic, "description": summary}
    return head | schema | {"$defs": definitions}


def asyncapi(broker: Broker) -> Json:
    payloads, definitions = _schemas([kind for kind, _ in TOPICS.values()], "#/components/schemas/{name}")
    protocol = "kafka-secure" if broker.uses_tls else "kafka"
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Emberwatch",
            "version": version("emberwatch"),
            "description": "Readings in, alarms out. Delivery is at least once, and a repeated event has the same id.",
        },
        "defaultContentType": "application/json",
        "servers": {
            f"broker-{place}": {"host": host, "protocol": protocol} for place, host in enumerate(broker.addresses, 1)
        },
        "channels": {
            topic: {"address": broker.topic(topic), "description": summary, "messages": {topic: {"payload": payload}}}
            for (topic, (_, summary)), payload in zip(TOPICS.items(), payloads, strict=True)
        },
        "operations": {
            f"{action}-{topic}": {"action": action, "channel": {"$ref": f"#/channels/{topic}"}}
            for topic in TOPICS
            for action in ["receive" if topic in INPUTS else "send"]
        },
        "components": {"schemas": definitions},
    }


def documents(broker: Broker) -> dict[str, bytes]:
    """Every document, by its name."""
    found = {topic: json_schema(topic) for topic in TOPICS} | {"asyncapi": asyncapi(broker)}
    return {name: msgspec.json.format(msgspec.json.encode(document)) + b"\n" for name, document in found.items()}


def _schemas(kinds: list[Any], reference: str) -> tuple[list[Json], Json]:
    """The types' schemas, with the few rules that a type cannot express."""
    schemas, definitions = msgspec.json.schema_components(kinds, ref_template=reference)
    for name, definition in definitions.items():
        fields = definition["properties"]
        for field in fields.values():
            if isinstance(field.get("default"), float) and isnan(field["default"]):
                del field["default"]
        if name == Reading.__name__:
            definition["anyOf"] = [{"required": [channel]} for channel in CHANNELS]
        if name == SiteFactors.__name__:
            # Its tag is for the internal log, and its factors may also stand beside the date.
            del fields["command"]
            definition["required"] = ["date"]
            definition["additionalProperties"] = {"type": ["number", "string", "boolean", "null"]}
    for schema in schemas:
        schema.pop("discriminator", None)  # OpenAPI's keyword; in AsyncAPI it means something else
    return list(schemas), definitions
