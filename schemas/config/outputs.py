"""Where events and readings are delivered, and how the service is monitored."""

from schemas.config.section import Section


class Influx(Section, frozen=True):
    url: str


class Webhook(Section, frozen=True):
    url: str


class Monitoring(Section, frozen=True):
    port: int | None = None
