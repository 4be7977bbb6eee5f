"""One MQTT broker's messages as plain readings."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from schemas.channels import CHANNELS, DEVICE_ALARM
from schemas.config.inputs import each
from schemas.config.mqtt import Mqtt
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.flags import ONLINE, Flag, Flags, FlagSet
from schemas.frames import NO_SEQUENCE, Readings
from schemas.messages.batch import Batch, Names
from schemas.messages.decoder import SiteSorter
from schemas.messages.documents import find, parse
from schemas.messages.keys import split_entity
from schemas.messages.mapping import NO_CHANNEL, mappers_of
from schemas.messages.message_reader import MessageReader, Refusals
from schemas.messages.presets import completed
from schemas.messages.topics import Route, Router
from schemas.messages.values import spelled
from schemas.messages.vocabulary import VOCABULARY
from schemas.messages.wall_clocks import WallClocks
from schemas.names import DEFAULT_SITE, MAX_NAME_LENGTH
from schemas.packing import Array

BROKER = ""  # in place of a topic: the payload says whether the broker is online, or why not
_CONNECTION_WORDS = {word: state for state, listed in VOCABULARY["connections"].items() for word in listed}
_MOST_SITES = 10_000  # that are told of a lost broker


class Received(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False


class Translated(NamedTuple):
    readings: dict[str, Readings]  # by site, in the order of the messages
    refused: Refusals
    used: int  # messages that gave a reading


class MqttReader:
    """Reads by the topic's pattern and the broker's mapping. A last will becomes a row with only a flag."""

    def __init__(self, settings: Mqtt, config: Config) -> None:
        self._settings, self._config, self._gateway = settings, config, settings.label
        self._router, self._clocks = Router(settings.patterns), WallClocks()
        self.filters, self._route = self._router.filters, lru_cache(maxsize=200_000)(self._router.route)
        mapping = settings.mapping
        given = completed(mapping).paths
        from_topic = {part: (f"{{{part}}}", *each(getattr(given, part))) for part in ("site", "room", "node")}
        mappers = mappers_of(replace(mapping, paths=replace(mapping.paths, **from_topic)))
        self._reader, self._mapper = MessageReader(mappers, config.limits.message_bytes), mappers[-1]
        self._sites = dict.fromkeys([settings.site] if settings.site else config.sites or [DEFAULT_SITE])
        self._gateway_flags: dict[str, Flag] = {}

    def read(self, messages: Sequence[Received], now_s: float) -> Translated:
        places, documents, refused = [], [], {}
        links: list[tuple[int, Names, Flag]] = []
        for place, (topic, payload, _) in enumerate(messages):
            route = self._route(topic) if topic != BROKER else Route("gateway", {})
            try:
                if route.use == "reading" and payload:  # an empty one only deletes a retained message
                    documents.append(self._document(route.names, payload))
                    places.append(place)
                elif route.use in ("online", "gateway"):
                    links += [(place, *link) for link in self._links(route, topic, payload)]
            except InputError as error:
                refused[place] = str(error)
        batch, reasons = self._reader.read_documents(documents)
        batch.place = np.array(places, int)[batch.place]
        for at, reason in reasons.items():
            is_other_device = NO_CHANNEL in reason and self._route(messages[places[at]].topic).names
            if not messages[places[at]].retained and not (is_other_device and self._settings.preset):
                refused[places[at]] = reason
        batch = _without_retained(batch, np.array([message.retained for message in messages], bool)[batch.place])
        batch.names = [names if names[3] else (*names[:3], self._gateway) for names in batch.names]
        links = self._links_of_new_sites(batch) + links
        sorter, merged = SiteSorter(self._config, self._clocks), Batch.merged([_link_rows(links), batch])
        sorter.add(merged, np.full(len(merged), now_s))
        readings = {site: own for site, (own, _) in sorter.by_site().items()}
        return Translated(readings, refused, len(set(batch.place.tolist())))

    def _document(self, names: dict[str, str], payload: bytes) -> Any:
        if "key" not in names:
            document = parse(payload, self._config.limits.message_bytes)
        else:
            value = self._value(payload)
            document = {self._key(names["key"], value): value}
            document = {self._mapper.paths["values"][0]: document} if self._mapper.paths["values"] else document
        for item in document if type(document) is list else (document,):
            for part, name in names.items() if type(item) is dict else ():
                item[f"{{{part}}}"] = name if part != "key" else None
        return document

    def _value(self, payload: bytes) -> Any:
        try:
            return parse(payload, self._config.limits.message_bytes)
        except InputError:
            if len(payload) > MAX_NAME_LENGTH:
                raise
            return payload.decode(errors="replace").strip()

    def _key(self, key: str, value: Any) -> str:
        """A level's name may begin with its place. A bit's is kept whole, so that two bits stay apart."""
        if type(value) not in (int, float) or not self._mapper.fields.is_left_to_vocabulary(key):
            return key
        shorter = _without_place(key)
        return shorter if not self._mapper.usual(key) and self._mapper.fields.meaning(shorter).channel else key

    def _links(self, route: Route, topic: str, payload: bytes) -> list[tuple[Names, Flag]]:
        if topic == BROKER:
            state: str | None = payload.decode()[:MAX_NAME_LENGTH]
        else:
            value = self._value(payload)
            state = _CONNECTION_WORDS.get(spelled(find(value, ("state", "status", "online")) or value))
        site, node = route.names.get("site") or self._settings.site, route.names.get("node") or self._settings.node
        if not state or max(len(site or ""), len(node or "")) > MAX_NAME_LENGTH:
            return []
        key = topic[-MAX_NAME_LENGTH:] or "the MQTT broker"
        if route.use == "online":
            return [
                ((own, node or "", "", ""), Flag(key, "offline", state)) for own in ([site] if site else self._sites)
            ]
        flag = Flag(key, "gateway-offline", state)
        if "site" in route.names:
            return [((route.names["site"], self._gateway, "", ""), flag)]
        self._gateway_flags[key] = flag
        return [((own, self._gateway, "", ""), flag) for own in self._sites]

    def _links_of_new_sites(self, batch: Batch) -> list[tuple[int, Names, Flag]]:
        """A site that only messages name may still have a fault from before this process began."""
        new = [site for site in dict.fromkeys(names[0] for names in batch.names) if site not in self._sites]
        self._sites |= dict.fromkeys(new[: max(0, _MOST_SITES - len(self._sites))])
        online = [flag for flag in self._gateway_flags.values() if flag.value == ONLINE]
        return [(-1, (site, self._gateway, "", ""), flag) for site in new for flag in online]


@lru_cache(maxsize=4096)
def _without_place(key: str) -> str:
    return split_entity(key)[1]


def _without_retained(batch: Batch, retained: Array) -> Batch:
    """A retained message may be of any age. Only an alarm in one counts, and as a warning."""
    if not retained.any():
        return batch
    alarming = retained & (batch.values[:, DEVICE_ALARM] == 1)
    flags: list[FlagSet] = batch.flags.rows() if batch.flags else [()] * len(batch)
    for row in np.flatnonzero(alarming).tolist():
        keys = [flag.key for flag in flags[row] if flag.kind == "alarm"] or ["device_alarm"]
        flags[row] = tuple(Flag(key, "doubt", "set in a retained message") for key in keys)
        batch.values[row], batch.time[row], batch.sequence[row] = np.nan, None, NO_SEQUENCE
    batch.flags = Flags.of(flags)
    return batch.take(np.flatnonzero(~retained | alarming))


def _link_rows(links: list[tuple[int, Names, Flag]]) -> Batch:
    count = len(links)
    return Batch(
        np.array([place for place, _, _ in links], int),
        [names for _, names, _ in links],
        [None] * count,
        [None] * count,
        [None] * count,
        np.full(count, NO_SEQUENCE),
        np.full((count, len(CHANNELS)), np.nan, np.float32),
        Flags.of([(flag,) for _, _, flag in links]),
    )
