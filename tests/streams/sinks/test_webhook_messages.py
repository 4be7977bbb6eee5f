"""Who gets what, and how it reads in CAP."""

from typing import get_args
from xml.etree.ElementTree import fromstring

import pytest
from capvalidator.validate import Validator
from hypothesis import given
from hypothesis import strategies as st

from schemas.config.outputs import Webhook
from schemas.events import Change, FaultKind, Level
from streams.sinks.webhook.audience import Audience
from streams.sinks.webhook.cap import cap_alert
from tests.streams.sinks.samples import fault, incident


def settings(**options):
    return Webhook("guards", "http://127.0.0.1", **options)


def alerts(*events, **options):
    audience = Audience(settings(**options))
    documents = [cap_alert(message, settings()) for event in events if (message := audience.admit(event))]
    assert all(Validator(document).schema()[0] for document in documents)  # OASIS's own XML schema
    return [fromstring(document) for document in documents]


def text(alert, name):
    return alert.findtext(f".//{{*}}{name}")


def reference(alert):
    return ",".join(text(alert, name) for name in ("sender", "identifier", "sent"))


@pytest.mark.parametrize(
    ("event", "options", "sent"),
    [
        (incident(level="warning"), {}, True),
        (incident(level="warning"), {"level": "alarm"}, False),
        (incident(), {"level": "alarm"}, True),
        (incident(late=True), {}, True),
        (incident(late=True), {"late": False}, False),
        (incident(maintenance=True), {}, False),
        (incident(maintenance=True), {"maintenance": True}, True),
        (incident(maintenance=True, late=True, floor=True), {"late": False, "level": "alarm"}, True),
        (incident(), {"sites": ("south",)}, False),
        (fault(maintenance=True), {"level": "alarm"}, True),
        (fault(), {"fault_kinds": ("dead-gateway",)}, False),
    ],
)
def test_filters(event, options, sent):
    assert (Audience(settings(**options)).admit(event) is not None) == sent


def test_who_was_told_of_an_incident_hears_its_end():
    events = incident(), incident(change="closed", second=9, maintenance=True), incident("b", maintenance=True)
    assert [text(alert, "msgType") for alert in alerts(*events)] == ["Alert", "Cancel"]


def test_a_workers_repeats_are_dropped():
    story = [incident(), incident(change="closed", second=1)]
    assert len(alerts(*story, *story)) == 2


def test_updates_and_cancels_refer_to_what_this_receiver_got():
    first, update, cancel = alerts(
        incident(level="warning"),
        incident(change="escalated", second=10),
        incident(change="acknowledged", second=20, by="desk"),
        incident(change="closed", second=30, verdict="nuisance"),
        level="alarm",
    )
    assert [text(alert, "msgType") for alert in (first, update, cancel)] == ["Alert", "Update", "Cancel"]
    assert text(first, "references") is None and text(first, "sent").endswith("-00:00")
    assert text(update, "references") == reference(first)
    assert text(cancel, "references") == f"{reference(first)} {reference(update)}"
    assert (text(first, "urgency"), text(cancel, "responseType")) == ("Immediate", "AllClear")


def test_references_stay_short_through_days_of_reminders():
    story = alerts(incident(), *(incident(change="reminded", second=300 * number) for number in range(1, 40)))
    assert text(story[-1], "references").split() == [reference(alert) for alert in (story[0], *story[-20:-1])]


def test_a_fault_that_comes_back_is_a_new_alert():
    story = alerts(fault(), fault(change="cleared", second=1), fault(second=2))
    assert [text(alert, "msgType") for alert in story] == ["Alert", "Cancel", "Alert"]


def test_marks_show_in_the_headline():
    (alert,) = alerts(incident(floor=True, late=True, maintenance=True))
    assert text(alert, "headline") == "Fire alarm raised, late, maintenance: room-a, north"
    assert text(alert, "status") == "Actual"


@given(
    st.text(min_size=1) | st.just('</info><x a="&">]]>\0\uffff'),
    *(st.sampled_from(get_args(kind)) for kind in (Change, Level, FaultKind)),
    st.sampled_from([None, "fire", "nuisance", "test"]),
)
def test_any_event_is_valid_cap(name, change, level, kind, verdict):
    events = incident(name, change, level=level, verdict=verdict, reason=name), fault(name, kind=kind, reason=name)
    for alert in alerts(*events):
        assert text(alert, "description") == name or not name.isprintable()
        assert not set(text(alert, "incidents")) & set(" ,<&")
