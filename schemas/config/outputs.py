"""Where events and readings are delivered, and how the service is monitored."""

from typing import Annotated, Literal

import msgspec

from schemas.config.section import Positive, Section

Port = Annotated[int, msgspec.Meta(ge=1, le=65_535)]


class Influx(Section, frozen=True):
    url: str


class Webhook(Section, frozen=True):
    url: str


class Monitoring(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Port | None = None  # the worker's; nothing is served where it is not given
    influx_sink_port: Port | None = None
    webhook_sink_port: Port | None = None
    stalled_after_s: Positive = 30
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
