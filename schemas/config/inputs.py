"""How gateways' own messages and files' own columns become readings, and how much input is too much."""

import re
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec.structs import asdict, replace

from schemas.channels import CHANNELS
from schemas.config.section import Section, check_time_zone, suggestion
from schemas.errors import InputError
from schemas.messages.vocabulary import CONVERSIONS, UNITS, squash
from schemas.names import Name

Paths = str | tuple[str, ...]  # keys joined by dots; of several, the first that is there counts
Scalar = bool | float | str
Finite = Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]
_PRESETS_FILE = Path(__file__).parents[1] / "messages" / "presets.toml"
PRESETS: dict[str, dict[str, Any]] = tomllib.loads(_PRESETS_FILE.read_text(encoding="utf-8"))
if TYPE_CHECKING:
    Preset = str
else:
    Preset = Literal[*PRESETS["mappings"]]


class Channel(Section, frozen=True):
    """Where one channel is, and how to read it: first scale and offset, then the unit."""

    path: Paths
    unit: str = ""
    unit_path: Paths = ()  # where the message names the unit
    scale: Finite = 1.0
    offset: Finite = 0.0
    signed: bool = False  # a 16-bit register, in which 65535 means -1
    alarm: tuple[Scalar, ...] = ()  # the values that mean "alarm"
    absent: Finite | None = None  # the value of a field that the sender leaves out

    def __post_init__(self) -> None:
        if self.scale == 0:
            raise InputError("a scale of 0 would make every value the same")


class Places(Section, frozen=True):
    """Where a reading's parts are. One that is left out is the preset's, or else has its plain name."""

    node: Paths | None = None
    site: Paths | None = None
    room: Paths | None = None
    gateway: Paths | None = None
    time: Paths | None = None
    received: Paths | None = None
    sequence: Paths | None = None
    batch: Paths | None = None  # a list of messages inside one
    values: Paths | None = None  # the object that holds the channels
    history: Paths | None = None  # among the values, a list of older values with times of their own
    payload: Paths | None = None  # a node's message that has none of these is some other event

    def under(self, own: "Places") -> "Places":
        """These paths, where `own` leaves one out."""
        return replace(self, **{name: given for name, given in asdict(own).items() if given is not None})


class Mapping(Section, frozen=True):
    topic: str | None = None  # in full: the prefix is not added
    files: str | None = None  # a pattern for file names, such as "bms-*.csv"
    preset: Preset | None = None
    site: Name | None = None  # these three count where the input names none
    room: Name | None = None
    node: Name | None = None
    time_zone: str | None = None  # of times with no offset; the site's where not given
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    paths: Places = Places()
    channels: dict[str, Paths | Channel] = {}
    headers: dict[str, str] = {}  # a message with another value in one of these Kafka headers is passed over
    only: dict[str, Scalar] = {}  # and so is one that lacks any of these values
    refuse: dict[str, Scalar] = {}  # one that has any of these is rejected
    ignore: tuple[str, ...] = ()  # keys among the values that mean nothing, whatever they look like

    def __post_init__(self) -> None:
        if self.topic is not None and not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", self.topic):
            raise InputError("topic must be a Kafka topic's name: letters, digits, dots, dashes and '_'")
        if self.preset and not (self.topic or self.files):
            raise InputError("a preset needs the topic that its messages come on, or the files that hold them")
        if self.time_zone is not None:
            check_time_zone(self.time_zone)
        for name, channel in self.listed.items():
            if name not in CHANNELS:
                raise InputError(f"there is no channel {name!r}{suggestion(name, CHANNELS)}")
            if channel.unit and squash(channel.unit) not in CONVERSIONS[name]:
                raise InputError(f"{name} cannot be read from {channel.unit!r}; it takes {_units_of(name)}")
            if channel.alarm and name != "device_alarm":
                raise InputError(f"the values that mean alarm belong to device_alarm, not to {name}")

    @property
    def listed(self) -> dict[str, Channel]:
        return {name: given if isinstance(given, Channel) else Channel(given) for name, given in self.channels.items()}


class Limits(Section, frozen=True):
    message_bytes: Annotated[int, msgspec.Meta(ge=1000)] = 1_000_000
    nodes_per_site: Annotated[int, msgspec.Meta(ge=1)] = 200_000


def each(paths: Paths | None) -> tuple[str, ...]:
    return (paths,) if isinstance(paths, str) else paths or ()


def _units_of(channel: str) -> str:
    return ", ".join(UNITS[channel]) or "no unit"
