"""Who gets what, and how it reads in CAP."""

from typing import get_args
from xml.etree.ElementTree import fromstring

import pytest
from capvalidator.validate import Validator
from hypothesis import given
from hypothesis import strategies as st

from schemas.config.outputs import Webhook
from schemas.events import Change, FaultKind, Level
from streams.sinks.delivery import Priority
from streams.sinks.webhook.cap import cap_alert
from streams.sinks.webhook.routing import Router
from tests.streams.sinks.samples import fault, incident


def settings(**options):
    return Webhook("guards", "http://127.0.0.1", **options)


def alerts(*events, **options):
    router = Router(settings(**options))
    documents = [cap_alert(message, settings()) for event in events if (message := router.route(event))]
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
        (fault(kind="not-watching"), {"events": ("notice",), "sites": ("south",), "fault_kinds": ("drift",)}, True),
        (fault(), {"events": ("incident",)}, False),
        (incident(zone="east", storey="L1"), {"zones": ("east",), "storeys": ("L1",)}, True),
        (incident(zone="west"), {"zones": ("east",)}, False),
        (incident(storey="L2"), {"storeys": ("L1",)}, False),
        (incident(), {"zones": ("east",), "storeys": ("L1",)}, True),
        (fault(zones=["west", "east"]), {"zones": ("east",)}, True),
        (fault(zones=["west"]), {"zones": ("east",)}, False),
        (fault(), {"zones": ("east",)}, True),
        (incident(test=True, floor=True), {}, False),
        (incident(test=True), {"tests": True}, True),
    ],
)
def test_filters(event, options, sent):
    assert (Router(settings(**options)).route(event) is not None) == sent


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


def routed(*events, **options):
    router = Router(settings(**options))
    return [(message.event.change, message.priority) for event in events if (message := router.route(event))]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"maintenance": True}, {"maintenance": True, "floor": True}),
        ({"test": True, "floor": True}, {}),
        ({"level": "warning"}, {}),
    ],
)
def test_an_alarm_that_was_filtered_out_is_sent_first_once_it_escalates(before, after):
    story = incident(**before), incident(change="acknowledged", **before), incident(change="escalated", **after)
    assert routed(*story, level="alarm", changes=("raised",)) == [("escalated", Priority.ALARM)]


def test_changes_leave_out_the_routine_but_no_worsening():
    changes = "raised", "updated", "escalated", "reminded", "acknowledged", "closed"
    story = [incident(change=change, level="warning" if change in changes[:2] else "alarm") for change in changes]
    news, routine, alarm = Priority.NEWS, Priority.ROUTINE, Priority.ALARM
    assert [priority for _, priority in routed(*story)] == [news, routine, alarm, routine, news, news]
    assert [change for change, _ in routed(*story, changes=("raised", "closed"))] == ["raised", "escalated", "closed"]
    assert [change for change, _ in routed(*story, changes=("closed",))] == ["closed"]


def test_cap_says_where_and_marks_a_walk_test():
    where = {"storey": "L1", "zone": "east", "origin_room": "hall", "directions": "Gas bottles at the back."}
    real, test = alerts(incident(**where), incident("b", test=True), tests=True)
    parameters = {text(each, "valueName"): text(each, "value") for each in real.findall(".//{*}parameter")}
    assert [parameters[name] for name in ("storey", "zone", "origin_room")] == ["L1", "east", "hall"]
    assert text(real, "areaDesc") == "room-a, storey L1, zone east, north"
    assert text(real, "instruction").endswith("at the back.") and text(test, "status") == "Test"


def test_a_past_that_is_told_again_under_new_ids_does_not_follow_the_end():
    router = Router(Webhook("desk", "http://127.0.0.1/"))
    events = incident("a", "raised", 0), incident("a", "closed", 20), incident("a", "escalated", 10)
    assert [bool(router.route(event)) for event in events] == [True, True, False]


def test_a_repeat_of_what_was_filtered_out_does_not_follow_the_real_alarm():
    router, test = Router(Webhook("desk", "http://127.0.0.1/")), incident("a", "raised", 0, test=True)
    assert [bool(router.route(event)) for event in (test, incident("a", "escalated", 10), test)] == [False, True, False]
