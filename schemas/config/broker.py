"""How to reach Kafka, and what the topics are called."""

import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from schemas.config.section import Section
from schemas.errors import InputError

_PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,179}")
_SERVER = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:(?P<port>\d{1,5}))?")


class Broker(Section, frozen=True):
    servers: str = "127.0.0.1:9092"
    prefix: str = "emberwatch."

    tls: bool | None = None  # where not given: on as soon as there is a user name or a certificate
    ca_file: Path | None = None  # the system's authorities where not given
    cert_file: Path | None = None
    key_file: Path | None = None
    username: str | None = None
    password_env: str = "EMBERWATCH_KAFKA_PASSWORD"  # the name of the variable that holds it
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"

    # These two apply when a topic is created.
    partitions: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 4
    replicas: Annotated[int, msgspec.Meta(ge=1, le=100)] | None = None  # 3, or as many as there are brokers

    def __post_init__(self) -> None:
        if not _PREFIX.fullmatch(self.prefix):
            raise InputError(f"the prefix {self.prefix!r} must be up to 180 letters, digits, dots, dashes or '_'")
        for server in self.addresses:
            found = _SERVER.fullmatch(server)
            if not found or int(found["port"] or 0) > 65535:
                raise InputError("a broker's address must be host:port, with no scheme, user or password")
        if self.key_file and not self.cert_file:
            raise InputError("the broker's key_file needs a cert_file")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise InputError("the broker's certificates would go unused with tls = false")

    @property
    def addresses(self) -> list[str]:
        return [server.strip() for server in self.servers.split(",")]

    @property
    def uses_tls(self) -> bool:
        return bool(self.username or self.ca_file or self.cert_file) if self.tls is None else self.tls

    def topic(self, name: str) -> str:
        """A dot parts the prefix from the name, unless the prefix ends in a separator of its own."""
        return self.prefix + name if self.prefix[-1] in "._-" else f"{self.prefix}.{name}"

    def group(self, name: str) -> str:
        """A consumer group's name. Services under different prefixes never share one."""
        return self.topic(name)
