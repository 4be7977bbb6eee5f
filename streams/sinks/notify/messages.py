"""Messages for a locked phone: the title says what and where, and the first lines since when and how bad."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple
from urllib.parse import quote
from zoneinfo import ZoneInfo

import msgspec

from schemas.channels import DESCRIBED
from schemas.config.settings import Config
from schemas.events import EVERY_SITE, Fault, IncidentEvent
from streams.sinks.filters import is_not_watching
from streams.sinks.notify.alerts import Alert, unwatched_rooms
from streams.sinks.notify.escalation import News
from streams.sinks.places import place

LONGEST_LINE = 200
MOST_LISTED = 4  # rooms, and channels
_VERDICTS = {"fire": "a real fire", "nuisance": "a false alarm", "test": "a test"}
_LINE_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")  # and what reverses the text
_MENTIONS = re.compile(r"(?<=@)(?=everyone|here|channel|all\b)|(?<=<)(?=[@!#])")  # chat services act on these

Urgency = Literal["alarm", "warning", "info"]


class Message(NamedTuple):
    title: str
    body: str
    urgency: Urgency
    link: str


class Alerted(msgspec.Struct):
    """One alert of Alertmanager's."""

    status: Literal["firing", "resolved"]
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


def write(alert: Alert, news: News, config: Config, now_s: float) -> Message:
    lead = alert.lead
    if news == "warning" and (waiting := [it for it in alert.open_members if it.waiting_since_s is not None]):
        lead = max(waiting, key=lambda member: member.call).latest
    # A fault of the whole service is timed as the first site is, which is most often the only one.
    site = next(iter(config.sites), lead.site) if lead.site == EVERY_SITE else lead.site
    now = datetime.fromtimestamp(now_s, ZoneInfo(config.site(site).time_zone))
    urgency: Urgency
    if isinstance(lead, Fault):
        what, urgency = ("NO FIRE DETECTION", "alarm") if is_not_watching(lead) else ("Fire detection fault", "warning")
        what = "Fire detection fault cleared" if news == "ended" else what
        lines = [lead.reason, f"{'At' if news == 'ended' else 'Since'} {_clock(lead.time, now)}."]
        if alert.is_of_rooms:
            what = what if news == "ended" else "Room not watched"  # it may have ended with the room's last node
            members = reversed(alert.open_members or alert.members.values())
            rooms = list(dict.fromkeys(room for member in members for room in unwatched_rooms(member.latest)))
            lines += [f"Rooms: {_listed(rooms)}."] * (rooms != [lead.room])
        else:
            more = len(alert.open_members or alert.members) - 1
            faults = [member.latest for member in alert.open_members if isinstance(member.latest, Fault)]
            rooms = list(dict.fromkeys(room for fault in faults for room in fault.unwatched_rooms))
            lines += [f"And {more} more of this kind."] * bool(more)
            lines += [f"Not watched: {_listed(rooms)}."] * bool(rooms)
        link = _link(config)
    else:
        link = _link(config, f"#incident?id={quote(lead.incident, safe='')}")
        unlinked = [] if link else [f"Incident {lead.incident}"]
        if news == "acknowledged" and alert.acknowledgement:  # the link stays with a room that still waits
            lead = alert.acknowledgement
        what, urgency = _what(lead, news), lead.level
        lines = [*(_ending(alert, now) if news == "ended" else _state(alert, lead, now)), *unlinked]
    urgency = "info" if news in ("acknowledged", "ended") else urgency
    body = "\n".join(filter(None, [*map(_as_text, lines), link]))
    return Message(_as_text(f"{what}: {place(lead)}"), body, urgency, link)


def trial(name: str, config: Config) -> Message:
    """As urgent as an alarm, so that it shows whether one would wake its reader."""
    link, body = _link(config), _as_text(f"There is no fire. This is how Emberwatch reaches {name}.")
    body += f" The link should open the console.\n{link}" if link else " No link to the console is set."
    return Message("TEST of Emberwatch's messages", body, "alarm", link)


def of_alerts(alerts: list[Alerted]) -> Message:
    firing = [alert for alert in alerts if alert.status == "firing"]
    told = firing or alerts
    names = list(dict.fromkeys(alert.labels.get("alertname", "").removeprefix("Emberwatch") for alert in told))
    subjects = [name for alert in told for key in ("part", "kind", "instance") if (name := alert.labels.get(key))]
    lines = [*dict.fromkeys(alert.annotations.get("summary", "") for alert in told)][:MOST_LISTED]
    lines += [f"It concerns {_listed(subjects)}."] * bool(subjects)
    is_critical = any(alert.labels.get("severity") == "critical" for alert in firing)
    title = f"Fire detection {'trouble' if firing else 'trouble is over'}: {_listed(names)}"
    body = "\n".join(filter(None, map(_as_text, lines))) or "Alertmanager has the details."
    return Message(_as_text(title), body, "alarm" if is_critical else "warning" if firing else "info", "")


def _link(config: Config, page: str = "") -> str:
    console = config.notify.console_url
    return f"{console.rstrip('/')}/{page}" if console else ""


def _what(lead: IncidentEvent, news: News) -> str:
    titles: dict[News, str] = {
        "warning": "Fire warning",
        "alarm": "FIRE ALARM",
        "worse": "FIRE ALARM, WORSE",
        "reminder": "FIRE ALARM, UNANSWERED",
        "acknowledged": f"Fire {lead.level} acknowledged",
        "ended": f"Fire {lead.level} closed",
    }
    return titles[news]


def _state(alert: Alert, lead: IncidentEvent, now: datetime) -> Iterator[str]:
    if (taken := alert.acknowledgement) and alert.members[taken.incident].waiting_since_s is None:
        elsewhere = f" for {taken.room}" * (taken.incident != lead.incident)
        yield f"Acknowledged{elsewhere} by {taken.by} at {_clock(taken.time, now)}."
        if waiting := [str(each.latest.room) for each in alert.open_members if each.waiting_since_s is not None]:
            yield f"Not yet acknowledged: {_listed(waiting)}."
    kind = "" if lead.fire == "unknown" else f", {lead.fire}"
    marks = [
        *[" Found in old readings."] * lead.late,
        *[" The room is under maintenance."] * lead.maintenance,
        *[" It has subsided."] * lead.subsided,
    ]
    label = f" ({lead.label})" if lead.label else ""
    yield f"Since {_clock(lead.raised, now)}{kind}, at {lead.node}{label}.{''.join(marks)}"
    yield _readings(lead, now)
    if lead.doubt:
        yield f"In doubt: {lead.doubt}"
    if lead.origin_room not in (None, lead.room):
        yield f"First seen in {lead.origin_room}."
    newest_first = sorted(alert.open_members, key=lambda member: -(member.first_alarm or 0))
    if others := [str(member.latest.room) for member in newest_first if member.latest.room != lead.room]:
        yield f"Also in {_listed(others)}."
    if lead.directions:
        yield lead.directions


def _readings(event: IncidentEvent, now: datetime) -> str:
    values = [
        f"{channel.label} {channel.said(value)}" if channel.unit else channel.label
        for channel in DESCRIBED
        if channel.shows_fire and (value := event.readings.get(channel.name)) is not None and (channel.unit or value)
    ]
    measured = _clock(event.readings_time or event.time, now)
    return f"At {measured}: {', '.join(values[:MOST_LISTED])}." if values else event.reason


def _ending(alert: Alert, now: datetime) -> Iterator[str]:
    """One line for each way in which the fire's incidents were closed."""
    endings: dict[str, list[IncidentEvent]] = {}
    for event in (member.latest for member in alert.members.values()):
        assert isinstance(event, IncidentEvent)
        verdict = f" as {_VERDICTS[event.verdict]}" if event.verdict else ""
        how = f"Closed by {event.by}{verdict}" + f" ({event.cause})" * bool(event.cause) if event.by else event.reason
        endings.setdefault(how, []).append(event)
    for how, events in list(endings.items())[:MOST_LISTED]:
        yield f"{_clock(max(each.time for each in events), now)}, {_listed([each.room for each in events])}: {how}."


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MOST_LISTED]) + f" and {len(names) - MOST_LISTED} more" * (len(names) > MOST_LISTED)


def _clock(moment: datetime, now: datetime) -> str:
    local = moment.astimezone(now.tzinfo)
    return f"{local:%H:%M %Z}" if local.date() == now.date() else f"{local:%d %b %H:%M %Z}"


def _as_text(text: str) -> str:
    r"""One line, of a length that leaves room for the link. Apprise escapes it for HTML and Markdown.

    >>> _as_text("stock\r\nBcc: x"), _as_text("@everyone") == "@\u200beveryone"
    ('stock Bcc: x', True)
    """
    line = _MENTIONS.sub("\u200b", _LINE_BREAKS.sub(" ", text)).strip()
    return line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 3]}..."
