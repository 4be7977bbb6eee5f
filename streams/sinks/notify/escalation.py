"""Who is owed which message now. It follows from the events and the `told` notices, so a restart rebuilds it.

It has no clock and sends nothing. The sink asks what is due, and reports what became of each message.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from schemas.config.contacts import Contact
from schemas.config.settings import Config
from schemas.events import EVERY_SITE, Fault, IncidentEvent, Notice
from streams.sinks.filters import covers, covers_place, is_not_watching, is_of_kinds, is_unwatched_room
from streams.sinks.notify.alerts import Alert, Alerts, Member

News = Literal["warning", "alarm", "worse", "reminder", "acknowledged", "ended"]

GATHER_S = 60  # the worsenings of a fire within this time after a call go out as one message
ROOMS_TOLD_SINGLY = 4  # past these, a spread is told at once if it has doubled, or reached another storey or zone
UNWATCHED_AFTER_S, GATHER_ROOMS_S = 60, 900  # a room's node may come back, or be the first of several to fail
WARNING_UNANSWERED_S = 900  # one that stands so long goes to those who are later in line
REMIND_AFTER_S = 300  # and then each time the wait has doubled
STILL_NEWS_S = 900  # so long, an alarm is told to the first in line although someone has acknowledged it
KEEP_ENDED_S = 3600  # to know a worker's repeats


class Told(msgspec.Struct, omit_defaults=True):
    """The `details` of a `told` notice."""

    contact: str
    news: News
    delivered: bool
    alert: str
    event: str  # the last one that the message covered
    incident: str | None = None  # the one that it links to
    incidents: list[str] = []
    fault: str | None = None


@dataclass
class _Record:
    """What a contact who has been called for an alert last received of it."""

    told: Told | None = None
    time_s: float = 0


class Escalation:
    """The fires and faults that are known, and what each contact has been told of them."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._contacts = {contact.name: contact for contact in sorted(config.contacts, key=attrgetter("after_s"))}
        self._fault_kinds = {kind for contact in config.contacts for kind in contact.fault_kinds}
        self._alerts = Alerts()
        self._records: dict[str, dict[str, _Record]] = {}  # by alert and contact

    def take(self, event: IncidentEvent | Fault | Notice, published_s: float) -> None:
        """Raises ValueError for a notice that cannot be read."""
        if not isinstance(event, Notice):
            if isinstance(event, IncidentEvent) or is_of_kinds(event, self._fault_kinds):
                self._alerts.take(event, published_s)
        elif event.kind == "told" and (told := msgspec.convert(event.details, Told)).contact in self._contacts:
            record = self._records.setdefault(told.alert, {}).setdefault(told.contact, _Record())
            if told.delivered and event.time.timestamp() >= record.time_s:
                record.told, record.time_s = told, event.time.timestamp()

    def due(self, now_s: float, is_failing: Callable[[Alert, Contact], bool]) -> Iterator[tuple[Alert, Contact, News]]:
        """Call on those whose turn has come, and give every message that is owed.

        `is_failing` tells whether a message that is owed has not got through. Such a contact is passed over.
        """
        self._forget_ended(now_s)
        for alert in self._alerts.by_name.values():
            records = self._records.setdefault(alert.name, {})
            for member in alert.open_members:
                for contact in self._whose_turn(alert, member, now_s, is_failing):
                    records.setdefault(contact.name, _Record())
            for name in records:
                if news := self.news(alert, self._contacts[name], now_s):
                    yield alert, self._contacts[name], news

    def news(self, alert: Alert, contact: Contact, now_s: float) -> News | None:
        """What a contact who has been called has yet to hear."""
        if not (record := self._records.get(alert.name, {}).get(contact.name)):
            return None
        told, members = record.told, alert.open_members
        if not members:
            return "ended" if alert.has_ended(now_s) and not (told and told.news == "ended") else None
        alarms = [member for member in members if member.is_alarm]
        if not told:
            return "alarm" if alarms else "warning"
        heard = alert.positions.get(told.event, -1)
        unheard = [member for member in alarms if member.call > heard]
        is_taken = alert.acknowledgement is not None and alert.positions[alert.acknowledgement.id] > heard
        if alert.is_of_rooms:
            has_lasted = any(now_s - member.called_s >= UNWATCHED_AFTER_S for member in unheard)
            return "worse" if has_lasted and now_s >= record.time_s + GATHER_ROOMS_S else None
        known = [it for it in alert.members.values() if it.first_alarm is not None and it.first_alarm <= heard]
        if unheard and not known:  # even if acknowledged, which may have been meant for its warning
            return "alarm"
        if any(member.waiting_since_s is not None for member in unheard):
            if _has_spread(known, [member for member in unheard if (member.first_alarm or 0) > heard]):
                return "worse"
            is_gathering = told.news in ("alarm", "worse") and now_s < record.time_s + GATHER_S and not is_taken
            return None if is_gathering else "worse"
        waits_s = [record.time_s - member.waiting_since_s for member in alarms if member.waiting_since_s is not None]
        # Of a fire's acknowledgements the first is news, and so is the last: until then it was said to be unanswered.
        if is_taken and (unheard or told.news != "acknowledged" or (alarms and not waits_s)):
            return "acknowledged"
        if waits_s and isinstance(alert.lead, IncidentEvent) and now_s - record.time_s >= max(REMIND_AFTER_S, *waits_s):
            return "reminder"
        if not waits_s and any(member.call > heard and member.waiting_since_s is not None for member in members):
            return None if now_s < record.time_s + GATHER_S else "warning"  # of a fire that seemed to be in hand
        return None

    def _whose_turn(
        self, alert: Alert, member: Member, now_s: float, is_failing: Callable[[Alert, Contact], bool]
    ) -> list[Contact]:
        if member.waiting_since_s is None:
            if not member.is_alarm or now_s - member.called_s > STILL_NEWS_S:
                return []
            return [contact for contact in next(self._tiers(member, now_s)) if not contact.after_s]
        if is_unwatched_room(member.latest):
            return self._first_in_line(alert, member, is_failing, now_s)
        called: list[Contact] = []
        goes_early = False
        wait_s = partial(_wait_s, member)
        for tier in self._tiers(member, now_s):
            for after_s, step in groupby(sorted((each for each in tier if each not in called), key=wait_s), wait_s):
                if now_s - member.waiting_since_s < after_s and not goes_early:
                    return called
                contacts = list(step)
                called += contacts
                goes_early = all(is_failing(alert, contact) for contact in contacts)
            if not all(is_failing(alert, contact) for contact in called):
                break
            goes_early = True
        return called

    def _first_in_line(
        self, alert: Alert, member: Member, is_failing: Callable[[Alert, Contact], bool], now_s: float
    ) -> list[Contact]:
        """Nobody can acknowledge a fault, and one flat battery must not wake everyone."""
        called: list[Contact] = []
        if now_s - member.called_s >= UNWATCHED_AFTER_S:
            for tier in self._tiers(member, now_s):
                for _, step in groupby(tier, attrgetter("after_s")):
                    called += step
                    if not all(is_failing(alert, contact) for contact in called):
                        return called
        return called

    def _tiers(self, member: Member, now_s: float) -> Iterator[list[Contact]]:
        """Those who are meant. Then, should it reach none of them, others of the site, and for an alarm ever more."""
        event, everyone = member.latest, list(self._contacts.values())
        if isinstance(event, Fault):
            meant = [each for each in everyone if is_of_kinds(event, each.fault_kinds)]
        else:
            meant = [each for each in everyone if member.is_alarm or each.level != "alarm"]
        on_duty = [each for each in meant if self._is_on_duty(each, event.site, now_s)]
        yield [each for each in on_duty if covers(each, event)]
        yield [each for each in on_duty if covers_place(each, event.site)]
        if member.is_alarm and (isinstance(event, IncidentEvent) or is_not_watching(event)):
            yield [each for each in everyone if covers_place(each, event.site)]
            yield everyone

    def _is_on_duty(self, contact: Contact, site: str, now_s: float) -> bool:
        sites = [site] if site != EVERY_SITE else contact.sites or self._config.sites or [site]
        zones = (ZoneInfo(self._config.site(name).time_zone) for name in sites)
        return not contact.hours or any(contact.is_on_duty(datetime.fromtimestamp(now_s, zone)) for zone in zones)

    def _forget_ended(self, now_s: float) -> None:
        """A contact who was long out of reach is still owed the last end, and its delivery clears their fault."""
        owed: set[str] = set()
        for alert in reversed(list(self._alerts.by_name.values())):
            if now_s - alert.changed_s > KEEP_ENDED_S and not alert.open_members:
                untold = {name for name, contact in self._contacts.items() if self.news(alert, contact, now_s)}
                if untold <= owed:
                    self._alerts.forget(alert)
                owed |= untold
        for name in self._records.keys() - self._alerts.by_name.keys():
            del self._records[name]


def _wait_s(member: Member, contact: Contact) -> float:
    return contact.after_s + (0 if member.is_alarm or contact.takes_warnings else WARNING_UNANSWERED_S)


def _has_spread(known: list[Member], new: list[Member]) -> bool:
    """Whether rooms that are newly in alarm are worth a message of their own."""
    areas, new_areas = (
        {(it.latest.storey, it.latest.zone) for it in members if isinstance(it.latest, IncidentEvent)}
        for members in (known, new)
    )
    return bool(new_areas) and (len(known) < ROOMS_TOLD_SINGLY or len(new) >= len(known) or not new_areas <= areas)


def telling(alert: Alert, contact: Contact, news: News) -> Told:
    """What a message covers that is written now."""
    lead, last = alert.lead, next(reversed(alert.positions))
    if isinstance(lead, Fault):
        return Told(contact.name, news, False, alert.name, last, fault=lead.fault)
    return Told(contact.name, news, False, alert.name, last, lead.incident, list(alert.members))
