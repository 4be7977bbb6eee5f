"""Reports from what the service has published."""

import datetime as dt
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from math import inf
from typing import Protocol, TypeVar

import msgspec

from emberwatch.reports.history import History
from emberwatch.reports.incident.figures import FireRecord, fire_record, same_fire
from emberwatch.reports.period.figures import Period, period
from schemas.config.broker import Broker
from schemas.config.section import suggestion
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import EVERY_SITE, Event, Fault, IncidentEvent, Notice
from schemas.packing import deserialize
from schemas.risk import RiskGrade
from schemas.traces import BEFORE_S, Trace
from streams.archive import Published, readings_behind
from streams.kafka.bundles import BeliefBundle
from streams.kafka.history import past_records
from streams.kafka.topics import BELIEFS

MOST_DAYS = 3660
Recorded = IncidentEvent | Fault | Notice | RiskGrade
E = TypeVar("E")


class _Link(msgspec.Struct, frozen=True, gc=False):
    """All that it takes to tell which fire an incident's event is of."""

    incident: str
    origin_incident: str | None = None


_EVENTS: msgspec.json.Decoder[Recorded] = msgspec.json.Decoder(Recorded)
_LINKS = msgspec.json.Decoder(_Link)


class Records(Protocol):
    """Where a service's past is kept."""

    def now_s(self) -> float: ...

    async def events(self, incident: str | None = None) -> list[tuple[float, Recorded]]:
        """All of them, each with when it was published. Given an incident, those of other fires may be left out."""

    async def rooms_of_nodes(self) -> dict[str, dict[str, str]]:
        """By site, the nodes that have been heard lately."""

    async def traces(self, events: list[Published]) -> list[Trace]:
        """The readings behind an incident's events."""


class KafkaRecords:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def now_s(self) -> float:
        return time.time()

    async def events(self, incident: str | None = None) -> list[tuple[float, Recorded]]:
        alarms = self._read("alarms", _EVENTS) if incident is None else self._fire(incident)
        others = (self._read(topic, _EVENTS) for topic in ("faults", "notices", "risk-grades"))
        return [published for topic in (alarms, *others) async for published in topic]

    async def _fire(self, incident: str) -> AsyncIterator[tuple[float, Recorded]]:
        """The events of all incidents that have ever shared an origin with one. Years of others would fill memory."""
        first_s: dict[_Link, float] = {}
        async for time_s, link in self._read("alarms", _LINKS):
            first_s[link] = min(time_s, first_s.get(link, inf))
        origins = {link.origin_incident or incident for link in first_s if link.incident == incident}
        names = {incident, *origins, *(link.incident for link in first_s if link.origin_incident in origins)}
        since_s = min((time_s for link, time_s in first_s.items() if link.incident in names), default=inf)
        async for time_s, event in self._read("alarms", _EVENTS, since_s - 1):
            if isinstance(event, IncidentEvent) and event.incident in names:
                yield time_s, event

    async def _read(
        self, topic: str, decoder: msgspec.json.Decoder[E], since_s: float = 0
    ) -> AsyncIterator[tuple[float, E]]:
        async for record in past_records(self._broker, topic, [(since_s, inf)]):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                yield record.timestamp / 1000, decoder.decode(record.value or b"")

    async def rooms_of_nodes(self) -> dict[str, dict[str, str]]:
        rooms: dict[str, dict[str, str]] = defaultdict(dict)
        async for record in past_records(self._broker, BELIEFS, [(time.time() - BEFORE_S, inf)]):
            with suppress(InputError):
                for beliefs in deserialize(record.value or b"", BeliefBundle).frames:
                    rooms[beliefs.site].update(zip(beliefs.nodes, beliefs.rooms, strict=True))
        return rooms

    async def traces(self, events: list[Published]) -> list[Trace]:
        return await readings_behind(self._broker, events)


async def incident_report(records: Records, config: Config, incident: str) -> FireRecord:
    published = await records.events(incident)
    own = [(time_s, event) for time_s, event in published if isinstance(event, IncidentEvent)]
    if not (site := next((event.site for _, event in own if event.incident == incident), None)):
        raise InputError(f"there is no incident {incident!r}; the console's history lists them all")
    history = History(site)
    history.add((event for _, event in published), records.now_s())
    names = {events[0].incident for events in same_fire(history, incident)}
    traces = await records.traces([(time_s, event) for time_s, event in own if event.incident in names])
    return fire_record(history, config, incident, traces)


async def period_reports(
    records: Records, config: Config, first_day: dt.date, last_day: dt.date, site: str | None = None
) -> list[Period]:
    """Of one site, or of each."""
    if not 0 <= (last_day - first_day).days < MOST_DAYS or not 1970 < first_day.year <= last_day.year < 9999:
        raise InputError(f"a period runs from its first day to its last, after 1970 and for up to {MOST_DAYS:,} days")
    by_site: dict[str, list[Event]] = defaultdict(list)
    for _, event in await records.events():
        by_site[event.site].append(event)
    heard = await records.rooms_of_nodes()
    known = sorted({*by_site, *heard, *config.sites} - {EVERY_SITE})
    if not known or (site and site not in known):
        raise InputError(f"nothing is known of {f'site {site!r}{suggestion(site, known)}' if site else 'any site'}")
    reports = []
    for name in [site] if site else known:
        history = _history(name, config, by_site[name] + by_site[EVERY_SITE], heard.get(name, {}), records.now_s())
        reports.append(period(history, config, first_day, last_day))
    return reports


def _history(site: str, config: Config, events: Iterable[Event], heard: dict[str, str], now_s: float) -> History:
    history = History(site)
    history.add(events, now_s)
    listed = {name: node.room or name for name, node in config.site(site).nodes.items()}
    history.watch(listed | heard, {}, history.end_s)
    return history
