"""The MQTT brokers that `emberwatch source mqtt` listens to."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import SplitResult, urlsplit

import msgspec

from schemas.config.inputs import PRESETS, Channel, Mapping, Paths, Places, Scalar
from schemas.config.section import Section
from schemas.errors import InputError
from schemas.names import Name

if TYPE_CHECKING:
    MqttPreset = str
else:
    MqttPreset = Literal[*PRESETS["mqtt"]]

Patterns = tuple[str, ...]
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_LEVEL = re.compile(r"\{(site|room|node|key)(\.\.\.)?}|\+|#|[^{}+#\0]*")


class Topics(Section, frozen=True):
    """Patterns such as "mall/{site}/{node}". Of those that match, one further down in this list counts first."""

    topics: Patterns = ()  # of readings
    online_topics: Patterns = ()  # a node's last will, and its birth message
    skip_topics: Patterns = ()
    gateway_topics: Patterns = ()  # the last will of a bridge that all the nodes are behind


class _Preset(Topics, frozen=True):
    base_topic: str = ""
    protocol: Literal["5", "3.1.1"] = "5"
    mapping_preset: str | None = None
    paths: Places = Places()
    ignore: tuple[str, ...] = ()


class Mqtt(Topics, frozen=True, kw_only=True):
    url: str
    preset: MqttPreset | None = None
    name: Name | None = None  # of its nodes' gateway, and of its session on the broker
    base_topic: str | None = None  # in place of the preset's first level
    protocol: Literal["5", "3.1.1"] | None = None
    client_id: Name | None = None

    username: str | None = None
    password_env: str = "EMBERWATCH_MQTT_PASSWORD"
    ca_file: Path | None = None  # the system's authorities where not given
    cert_file: Path | None = None
    key_file: Path | None = None

    # As in a mapping.
    site: Name | None = None
    room: Name | None = None
    node: Name | None = None
    time_zone: str | None = None
    paths: Places = Places()
    channels: dict[str, Paths | Channel] = {}
    only: dict[str, Scalar] = {}
    ignore: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.uses_tls and (self.ca_file or self.cert_file):
            raise InputError("certificates would go unused: begin the url with mqtts://")
        if self.key_file and not self.cert_file:
            raise InputError("a key_file needs a cert_file")
        patterns = self.patterns
        if not patterns.topics:
            raise InputError('give a preset, or topics such as ["sensors/{node}"]')
        for pattern in (*patterns.topics, *patterns.online_topics, *patterns.skip_topics, *patterns.gateway_topics):
            _check_pattern(pattern)
        for pattern in patterns.online_topics:
            if "{node" not in pattern and not self.node:
                raise InputError(f"the topic {pattern!r} does not say whose last will it is; put {{node}} in it")
        _ = self.mapping  # checks the channels and the time zone

    @property
    def address(self) -> tuple[str, int]:
        return self._url.hostname or "", self._url.port or _PORTS[self._url.scheme]

    @property
    def uses_tls(self) -> bool:
        return self._url.scheme == "mqtts"

    @property
    def label(self) -> str:
        host, port = self.address
        return self.name or f"{self.preset or 'mqtt'}@{host[:150]}:{port}"

    @property
    def version(self) -> str:
        return self.protocol or self._preset.protocol

    @property
    def patterns(self) -> Topics:
        """The preset's and its own. Its own topics of readings replace the preset's."""
        preset = self._preset

        def based(patterns: Patterns) -> Patterns:
            return tuple(pattern.replace("{base}", self.base_topic or preset.base_topic) for pattern in patterns)

        return Topics(
            self.topics or based(preset.topics),
            self.online_topics + based(preset.online_topics),
            self.skip_topics + based(preset.skip_topics),
            self.gateway_topics + based(preset.gateway_topics),
        )

    @property
    def mapping(self) -> Mapping:
        preset = self._preset
        return Mapping(
            topic="mqtt",
            preset=preset.mapping_preset,
            site=self.site,
            room=self.room,
            node=self.node,
            time_zone=self.time_zone,
            paths=preset.paths.under(self.paths),
            channels=self.channels,
            only=self.only,
            ignore=self.ignore + preset.ignore,
        )

    @property
    def _preset(self) -> _Preset:
        return msgspec.convert(PRESETS["mqtt"][self.preset], _Preset) if self.preset else _Preset()

    @property
    def _url(self) -> SplitResult:
        """The error does not repeat the address, since someone may have put a password in it."""
        try:
            parts = urlsplit(self.url)
            is_usable = parts.scheme in _PORTS and parts.hostname and parts.port != 0 and parts.path in ("", "/")
        except ValueError:
            is_usable = False
        if not is_usable:
            raise InputError("the url must look like mqtt://host:1883, or mqtts://host:8883 for TLS")
        if parts.username is not None:
            raise InputError("the url takes no user or password: give username and password_env")
        return parts


def _check_pattern(pattern: str) -> None:
    levels, names = pattern.split("/"), re.findall(r"\{(\w+)", pattern)
    if not pattern or not all(map(_LEVEL.fullmatch, levels)) or "#" in levels[:-1] or len(set(names)) < len(names):
        forms = "text, +, a last #, or once each {site}, {room}, {node} or {key}, with ... for several levels"
        raise InputError(f"the topic {pattern!r} cannot be read; a level may be {forms}")
