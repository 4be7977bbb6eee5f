"""Incidents and faults in the Common Alerting Protocol 1.2."""

import re
from datetime import UTC, datetime
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, tostring

from schemas.config.outputs import Webhook
from schemas.events import Fault, IncidentEvent
from streams.sinks.places import place
from streams.sinks.webhook.routing import Message

NAMESPACE = "urn:oasis:names:tc:emergency:cap:1.2"
_LONGEST_HEADLINE = 160
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

Elements = list[tuple[str, "str | Elements | None"]]  # in the order that the schema demands; None is left out


def cap_alert(message: Message, settings: Webhook) -> bytes:
    """The first message of a subject is an Alert, its last a Cancel, and each refers to those before it."""
    event, sender = message.event, settings.cap_sender
    assert isinstance(event, IncidentEvent | Fault)
    references = " ".join(f"{sender},{quote(id_)},{_time(sent)}" for id_, sent in message.earlier)
    info = _incident(event) if isinstance(event, IncidentEvent) else _fault(event)
    alert: Elements = [
        ("identifier", quote(event.id)),
        ("sender", sender),
        ("sent", _time(event.time)),
        ("status", "Test" if isinstance(event, IncidentEvent) and event.test else "Actual"),
        ("msgType", "Cancel" if message.last else "Update" if references else "Alert"),
        ("scope", "Private"),
        ("addresses", settings.cap_addresses or settings.name),
        ("references", references or None),
        ("incidents", quote(event.incident if isinstance(event, IncidentEvent) else event.fault)),
        ("info", info),
    ]
    document: bytes = tostring(_fill(Element("alert", xmlns=NAMESPACE), alert), "UTF-8", xml_declaration=True)
    return document


def _incident(event: IncidentEvent) -> Elements:
    alarm, closed = event.level == "alarm", event.change == "closed"
    what = "Fire alarm" if alarm else "Fire warning"
    facts = ("change", "level", "fire", "floor", "late", "maintenance", "test", "acknowledged", "doubt")
    where = ("site", "storey", "zone", "room", "node", "label", "origin_room", "origin_incident")
    instruction = "Check the room now." if alarm else "Have someone look at the room."
    return [
        ("category", "Fire"),
        ("event", what),
        # Closing a record does not make a room safe after a real fire, so that is no all-clear.
        ("responseType", "Assess" if not closed else "AllClear" if event.verdict in ("nuisance", "test") else "None"),
        ("urgency", "Past" if closed else "Immediate" if alarm and not event.subsided else "Expected"),
        ("severity", "Severe" if alarm else "Moderate"),
        ("certainty", _certainty(event)),
        ("onset", _time(event.raised)),
        ("headline", _headline(event, f"{what} {event.change}")),
        ("description", event.reason),
        ("instruction", None if closed else f"{instruction} {event.directions or ''}".strip()),
        *_parameters(event, *facts, *where, "material", "by", "verdict", "cause"),
        *(_parameter(channel, value) for channel, value in event.readings.items()),
        ("area", [("areaDesc", place(event))]),
    ]


def _certainty(event: IncidentEvent) -> str:
    if event.verdict:
        return "Observed" if event.verdict == "fire" else "Unlikely"
    return "Likely" if event.level == "alarm" else "Possible"


def _fault(event: Fault) -> Elements:
    cleared, blind = event.change == "cleared", event.kind == "not-watching"
    minor = event.kind in ("low-battery", "drift", "wrong-clock")
    return [
        ("category", "Infra"),
        ("event", "Fire detection fault"),
        ("responseType", "None" if cleared else "Assess"),
        ("urgency", "Past" if cleared else "Immediate" if blind else "Expected"),
        ("severity", "Severe" if blind else "Minor" if minor else "Moderate"),
        ("certainty", "Observed"),
        ("headline", _headline(event, f"Fault {event.change}, {event.kind}")),
        ("description", event.reason),
        *_parameters(event, "change", "kind", "site", "room", "node", "channel", "gateway", "maintenance"),
        *(_parameter("storey", storey) for storey in event.storeys),
        *(_parameter("zone", zone) for zone in event.zones),
        ("area", [("areaDesc", place(event))]),
    ]


def _headline(event: IncidentEvent | Fault, news: str) -> str:
    marks = [mark for mark in ("late", "maintenance", "test") if getattr(event, mark, False)]
    return f"{', '.join([news, *marks])}: {place(event)}"[:_LONGEST_HEADLINE]


def _parameters(event: object, *names: str) -> Elements:
    return [_parameter(name, value) for name in names if (value := getattr(event, name)) is not None]


def _parameter(name: str, value: object) -> tuple[str, Elements]:
    return "parameter", [("valueName", name), ("value", str(value).lower() if isinstance(value, bool) else str(value))]


def _time(moment: datetime) -> str:
    """CAP allows neither fractions nor Z, and spells UTC with a minus."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "-00:00"


def _fill(parent: Element, elements: Elements) -> Element:
    for name, content in elements:
        if isinstance(content, str):
            SubElement(parent, name).text = _NOT_IN_XML.sub("\ufffd", content)
        elif content is not None:
            _fill(SubElement(parent, name), content)
    return parent
