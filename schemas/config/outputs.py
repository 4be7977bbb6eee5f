"""Where events and readings are delivered, and how the service is monitored."""

from typing import Annotated, Literal
from urllib.parse import SplitResult, urlsplit

import msgspec

from schemas.config.section import Positive, Section
from schemas.errors import InputError
from schemas.events import Change, FaultKind, Level
from schemas.names import Name

Port = Annotated[int, msgspec.Meta(ge=1, le=65_535)]
EventType = Literal["incident", "fault", "notice", "risk-grade"]
HeaderName = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]+\Z")]


class Influx(Section, frozen=True):
    url: str
    org: Name = "emberwatch"
    bucket: Name = "emberwatch"
    token_env: str = "EMBERWATCH_INFLUX_TOKEN"  # may be unset, for a server that asks for none
    timeout_s: Positive = 20

    def __post_init__(self) -> None:
        parts = split_url(self.url)
        if parts.username is not None or parts.query or parts.fragment:
            raise InputError("InfluxDB's url takes no user, password or query: its token comes from the environment")


class Webhook(Section, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]{1,50}\Z")]  # its place in the topics is kept under this
    url: str | None = None
    url_env: str | None = None  # for an address that holds a token
    secret_env: str = "EMBERWATCH_WEBHOOK_SECRET"
    headers_env: dict[HeaderName, str] = {}
    format: Literal["json", "cap"] = "json"
    cap_sender: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9@._:/+-]{1,200}\Z")] = "emberwatch"
    cap_addresses: Name | None = None  # the receiver's name where not given
    timeout_s: Positive = 10
    first_start_back_s: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 900

    events: Annotated[tuple[EventType, ...], msgspec.Meta(min_length=1)] = ("incident", "fault")
    sites: tuple[Name, ...] = ()  # all where empty, as are the next four
    storeys: tuple[Name, ...] = ()
    zones: tuple[Name, ...] = ()
    changes: tuple[Change, ...] = ()  # of incidents
    fault_kinds: tuple[FaultKind, ...] = ()
    tests: bool = False  # the incidents of walk tests
    # An alarm of the floor passes these three, whatever they say.
    level: Level = "warning"
    maintenance: bool = False
    late: bool = True

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise InputError("a webhook needs either url or url_env")
        if self.url is not None:
            split_url(self.url)
        if self.format == "cap" and not set(self.events) <= {"incident", "fault"}:
            raise InputError("CAP carries only incidents and faults: send other events as json")


class Monitoring(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Port | None = None  # the worker's; nothing is served where it is not given
    influx_sink_port: Port | None = None
    webhook_sink_port: Port | None = None
    notify_sink_port: Port | None = None
    mqtt_source_port: Port | None = None
    stalled_after_s: Positive = 30
    outage_after_s: Positive = 45  # how long a sink sees trouble before it tells; a restart takes less
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"


def check_unique_names(table: str, names: list[str]) -> None:
    """What was delivered is recorded by name, so two of one name would each miss what the other took."""
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"two {table} are named {name}")


def split_url(url: str) -> SplitResult:
    """An HTTP address in parts. The error does not repeat it, since it may hold a token."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or " " in url or not url.isprintable():
        raise InputError("a url must look like https://host/path or http://host:port, with no spaces")
    return parts
