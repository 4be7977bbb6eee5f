"""Who is told what and when, over simulated hours."""

from datetime import UTC, datetime
from itertools import count

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.config.contacts import Contact, Notify
from schemas.config.settings import Config
from schemas.config.sites import Site
from schemas.events import Notice, instant
from streams.sinks.notify.escalation import Escalation, telling
from streams.sinks.notify.messages import write
from tests.streams.sinks.samples import fault, incident

CONSOLE = "https://ember.example/"
NOON_S = datetime(2027, 1, 4, 11, tzinfo=UTC).timestamp()  # of a Monday in Berlin


def contact(name, **options):
    return Contact(name, "URL", **options)


CHAIN = contact("guard"), contact("supervisor", after_s=120), contact("manager", after_s=300)


def at(second, name="a", change="raised", **changes):
    times = {"time": instant(NOON_S + second), "raised": instant(NOON_S)}
    taken = {"acknowledged": True, "by": "desk"} if change == "acknowledged" else {}
    return second, incident(name, change, second, **times | taken | changes)


def play(story, contacts=CHAIN, until_s=280, down=lambda name, second: False, restarts=(), messages=None, url=CONSOLE):
    """Gives (second, contact, news) of each message that got through."""
    config = Config(contacts=contacts, sites={"north": Site("Europe/Berlin")}, notify=Notify(url))
    escalation, published, failing, sent = Escalation(config), [], set(), []
    for second in range(until_s):
        now_s = NOON_S + second
        for event in (event for when, event in story if when == second):
            published.append((event, now_s))
            escalation.take(*published[-1])
        if second in restarts:  # the topics are read in any order
            escalation, failing = Escalation(config), set()
            for event, time_s in sorted(published, key=lambda it: isinstance(it[0], Notice) == bool(second % 2)):
                escalation.take(event, time_s)
        for _ in contacts:  # a failure wakes the sink at once
            for alert, person, news in list(escalation.due(now_s, lambda a, c, f=failing: (a.name, c.name) in f)):
                told = telling(alert, person, news)
                told.delivered = not down(person.name, second)
                if told.delivered:
                    sent.append((second, person.name, news))
                    failing.discard((alert.name, person.name))
                    if messages is not None:
                        messages.append(write(alert, news, config, now_s))
                elif (alert.name, person.name) in failing:
                    continue
                else:
                    failing.add((alert.name, person.name))
                details = msgspec.to_builtins(told)
                notice = Notice(id="", kind="told", site="north", time=instant(now_s), reason="", details=details)
                published.append((notice, now_s))
                escalation.take(*published[-1])
    return sent


def test_it_escalates_until_someone_acknowledges_and_those_told_hear_the_rest():
    assert play([at(0), at(200, change="acknowledged"), at(500, change="closed")], until_s=600) == [
        (0, "guard", "alarm"),
        (120, "supervisor", "alarm"),
        *((200, name, "acknowledged") for name in ("guard", "supervisor")),
        *((500, name, "ended") for name in ("guard", "supervisor")),
    ]


def test_a_worsening_needs_a_new_answer_and_the_wait_starts_again():
    story = [at(0), at(10, change="acknowledged"), at(30, change="escalated", fire="flaming")]
    assert play(story)[2:] == [(30, "guard", "worse"), (150, "supervisor", "alarm")]


def test_a_warning_goes_to_the_first_in_line_and_an_alarm_never_waits_behind_it():
    story = [at(0, level="warning"), at(130, change="escalated")]
    assert play(story) == [(0, "guard", "warning"), (130, "guard", "alarm"), (250, "supervisor", "alarm")]


def test_one_fire_over_four_rooms_is_a_few_messages_and_another_fire_does_not_wait():
    story = [at(50, "other")]
    for start, room in zip(count(0, 20), "abcd"):
        fire = {"origin_incident": "a", "origin_room": "room-a"}
        story += [at(start, room, level="warning", **fire), at(start + 10, room, "escalated", **fire)]
        story += [at(start + 10 + later, room, "updated", **fire) for later in (5, 10, 15, 20)]
        story += [at(100 + start // 20, room, "acknowledged", **fire), at(170 + start // 20, room, "closed", **fire)]
    news = [(second, news) for second, _, news in play(story, CHAIN[:1])]
    assert news[:6] == [(0, "warning"), (10, "alarm"), (30, "worse"), (50, "worse"), (50, "alarm"), (70, "worse")]
    assert news[6:] == [(100, "acknowledged"), (103, "acknowledged"), (173, "ended")]


def test_acknowledging_one_room_does_not_answer_for_the_next():
    messages = []
    story = [at(0), at(10, "b", origin_incident="a", origin_room="room-a"), at(20, change="acknowledged")]
    assert play(story, messages=messages)[1:] == [
        (10, "guard", "worse"),
        (20, "guard", "acknowledged"),
        (130, "supervisor", "alarm"),
    ]
    assert messages[3].link.endswith("id=b") and "First seen in room-a" in messages[3].body
    assert messages[3].body.startswith("Acknowledged for room-a by desk")


def test_an_acknowledgement_names_its_own_room_and_links_to_one_that_waits():
    messages = []
    play([at(0), at(0, "b", origin_incident="a"), at(20, change="acknowledged")], CHAIN[:1], messages=messages)
    _, taken = messages
    assert taken.title == "Fire alarm acknowledged: room-a, north" and taken.link.endswith("id=b")
    assert taken.body.splitlines()[1] == "Not yet acknowledged: room-b."


def test_reminders_come_ever_more_rarely():
    assert [second for second, *_ in play([at(0)], CHAIN[:1], 3000)] == [0, 300, 600, 1200, 2400]


@pytest.mark.parametrize(
    ("down", "told"),
    [
        ({"guard"}, [(0, "supervisor")]),
        ({"guard", "supervisor"}, [(0, "manager")]),
        ({"supervisor"}, [(0, "guard"), (120, "manager")]),
    ],
)
def test_who_cannot_be_reached_is_passed_over_at_once(down, told):
    assert [each[:2] for each in play([at(0)], down=lambda name, _: name in down)] == told


def test_who_comes_back_gets_one_message_with_the_present_state():
    story = [at(0), at(70, change="escalated"), at(80, change="acknowledged"), at(90, change="closed")]
    assert play(story, CHAIN[:1], down=lambda _, second: second < 100) == [(100, "guard", "ended")]


def test_after_a_long_absence_only_the_last_end_is_told():
    story = [
        at(second + 1 * closed, str(second), change)
        for second in (0, 10)
        for closed, change in enumerate(("raised", "closed"))
    ]
    assert play(story, CHAIN[:1], 3800, lambda _, second: second < 3700) == [(3700, "guard", "ended")]


@pytest.mark.parametrize(
    ("where", "told"),
    [
        ({"zone": "east"}, {"east"}),
        ({"zone": "west"}, {"west-by-day"}),
        ({}, {"east", "west-by-day"}),
        ({"zone": "roof"}, {"east", "west-by-day"}),
        ({"zone": "roof", "level": "warning"}, {"east", "west-by-day"}),
        ({"site": "south"}, {"south-by-night"}),
        ({"site": "unheard-of"}, {"east", "west-by-day", "west-by-night", "south-by-night"}),
    ],
)
def test_sites_zones_and_hours_choose_but_an_alarm_always_reaches_someone(where, told):
    contacts = (
        contact("east", sites=("north",), zones=("east",)),
        contact("west-by-day", sites=("north",), zones=("west",), hours="Mon-Fri 12:00-13:00"),  # 11:00 in UTC
        contact("west-by-night", sites=("north",), zones=("west",), hours="13:00-12:00"),
        contact("south-by-night", sites=("south",), hours="22:00-06:00"),
    )
    assert {name for _, name, _ in play([at(0, **where)], contacts, 5)} == told


def test_the_next_shift_hears_of_an_alarm_that_still_waits():
    contacts = contact("early", hours="04:00-12:01"), contact("late", hours="12:01-04:00")
    assert play([at(0)], contacts) == [(0, "early", "alarm"), (60, "late", "alarm")]


@pytest.mark.parametrize(
    ("muted", "real"),
    [({"test": True, "floor": True}, {}), ({"maintenance": True}, {"maintenance": True, "floor": True})],
)
def test_a_walk_test_or_maintenance_pages_nobody_until_it_turns_real(muted, real):
    story = [at(0, **muted), at(5, change="acknowledged", **muted), at(180, change="escalated", **real)]
    assert play([*story, at(0, "b", **muted), at(9, "b", "closed", **muted)]) == [(180, "guard", "alarm")]


def test_faults_go_to_those_who_take_them_and_not_watching_to_all():
    contacts = contact("guard", sites=("south",), fault_kinds=()), contact("engineer")
    story = [(0, fault("a")), (1, fault("b", kind="dead-gateway")), (2, fault("c", kind="not-watching", site="*"))]
    story.append((3, fault("c", "cleared", kind="not-watching", site="*")))
    told = [(second, name) for second, name, _ in play(story, contacts, 700)]
    assert told == [(1, "engineer"), (2, "guard"), (2, "engineer"), (3, "guard"), (3, "engineer")]


def test_gateways_that_die_together_are_two_messages_and_a_later_one_is_its_own():
    messages = []
    story = [(second, fault(str(second), kind="dead-gateway")) for second in (*range(30), 200)]
    assert [second for second, *_ in play(story, CHAIN[:1], messages=messages)] == [0, 60, 200]
    assert "And 29 more" in messages[1].body and "more" not in messages[2].body


@given(
    st.lists(
        st.tuples(st.integers(1, 40), st.sampled_from("ab"), st.sampled_from(["escalated", "acknowledged"])), max_size=5
    ),
    st.sets(st.integers(0, 59), max_size=4),
)
def test_restarts_and_a_workers_repeats_change_nothing(changes, restarts):
    contacts = contact("guard"), contact("supervisor", after_s=15)
    story = [at(0), at(0, "b", origin_incident="a"), *(at(*change) for change in sorted(set(changes)))]
    story += [at(50, name, "closed") for name in "ab"]
    repeats = [(second + 7, event) for second, event in story]
    assert play(story + repeats, contacts, 60, restarts=restarts) == play(story, contacts, 60)


def test_messages_read_well_on_a_locked_phone():
    messages = []
    room = {"room": "stock-7", "storey": "L1", "zone": "east", "label": "by the lift", "directions": "Gas bottles."}
    room["readings"] = {"co_ppm": 21.0, "temperature_c": 48.26, "humidity_pct": 40.0, "device_alarm": 0.0}
    story = [at(0, **room), at(70, change="acknowledged", **room)]
    story.append(at(200, change="closed", by="desk", verdict="nuisance", cause="toaster", **room))
    play(story, CHAIN[:1], messages=messages)
    alarm, taken, ended = messages
    assert (alarm.title, alarm.urgency) == ("FIRE ALARM: stock-7, storey L1, zone east, north", "alarm")
    assert alarm.body.splitlines() == [
        "Since 12:00 CET, smoldering, at node-a (by the lift).",
        "At 12:00 CET: temperature 48.3 °C, CO 21 ppm.",
        "Gas bottles.",
        "https://ember.example/#incident?id=a",
    ]
    assert taken.body.startswith("Acknowledged by desk at 12:01 CET.") and taken.urgency == "info"
    assert ended.body.startswith("12:03 CET, stock-7: Closed by desk as a false alarm (toaster).")


@pytest.mark.parametrize("again_s", [100, 5000])
def test_a_past_that_is_told_again_under_new_ids_pages_nobody_but_a_later_alarm_does(again_s):
    story = [at(0), at(20, change="closed")]
    retold = [(again_s, event) for _, event in (at(0), at(10, change="escalated"), story[1])]
    sent = play([*story, *retold, at(again_s + 50, change="escalated")], until_s=again_s + 60)
    assert [second for second, _, _ in sent] == [0, 20, again_s + 50]


def test_who_was_told_that_rooms_still_wait_hears_when_none_does():
    story = [at(0, room, origin_incident="a") for room in "abc"]
    story += [
        at(second, room, "acknowledged", origin_incident="a") for second, room in zip((10, 20, 30), "abc", strict=True)
    ]
    assert play(story) == [(0, "guard", "alarm"), (10, "guard", "acknowledged"), (30, "guard", "acknowledged")]


@pytest.mark.parametrize(("nodes", "calls_s"), [(["a"], [0]), (["a", "b"], [0, 120])])
def test_a_gateways_last_will_and_its_silence_are_one_message_unless_more_is_blind(nodes, calls_s):
    def dead(second, name, change, nodes):
        return second, fault(name, change, second, kind="dead-gateway", gateway="gw", nodes=nodes)

    story = [dead(0, "will", "raised", ["a"]), dead(120, "silence", "raised", nodes)]
    sent = play([*story, dead(200, "will", "cleared", ["a"]), dead(250, "silence", "cleared", nodes)], CHAIN[:1])
    assert [second for second, _, news in sent if news != "ended"] == calls_s
    assert [second for second, _, news in sent if news == "ended"] == [200] * (len(nodes) - 1) + [250]


@pytest.mark.parametrize("mark", ["test", "maintenance"])
def test_a_repeat_of_what_paged_nobody_does_not_undo_the_real_alarm_that_followed(mark):
    muted = [at(0, **{mark: True}), at(5, change="acknowledged", **{mark: True})]
    sent = play([*muted, at(10, change="escalated"), *((20, event) for _, event in muted)])
    assert sent == [(10, "guard", "alarm"), (130, "supervisor", "alarm")]


def test_a_spread_is_told_at_once_and_a_wide_one_without_a_flood():
    story, messages = [at(second, str(second), origin_incident="0", zone="east") for second in range(40)], []
    story.append(at(45, "upstairs", origin_incident="0", zone="east", storey="L2"))
    sent = play(story, CHAIN[:1], 100, messages=messages, restarts=(6, 20))
    assert [second for second, *_ in sent] == [0, 1, 2, 3, 7, 15, 31, 45]
    assert "Also in room-upstairs, room-39" in messages[-1].body


def test_a_warning_that_nobody_answers_goes_on_unless_a_contact_takes_only_alarms():
    contacts = *CHAIN[:2], contact("brigade", after_s=130, level="alarm")
    assert play([at(0, level="warning")], contacts, 1100) == [(0, "guard", "warning"), (1020, "supervisor", "warning")]
    assert play([at(0, level="warning")], contacts, 5, lambda name, _: name == "guard") == [
        (0, "supervisor", "warning")
    ]


def unwatched(second, room, change="raised", name=None, **changes):
    return second, fault(
        name or room, change, second, **{"room": room, "rooms": [room], "unwatched_rooms": [room]} | changes
    )


def test_unwatched_rooms_reach_the_first_in_line_in_few_messages():
    story = [unwatched(0, "a"), unwatched(10, "blip"), unwatched(30, "blip", "cleared"), (5, fault("one-of-many"))]
    story += [unwatched(100 + 10 * k, f"room-{k}", kind="stuck-channel") for k in range(20)]
    story += [unwatched(1000, "a", name="again"), unwatched(1000, "a", "cleared")]
    story += [unwatched(2000, f"room-{k}", "cleared", kind="stuck-channel") for k in range(20)]
    messages = []
    sent = play([*story, unwatched(2000, "a", "cleared", "again")], until_s=2061, messages=messages, restarts=(500,))
    assert sent == [(60, "guard", "alarm"), (960, "guard", "worse"), (2060, "guard", "ended")]
    assert (messages[0].title, messages[0].urgency) == ("Room not watched: a, north", "warning")
    assert "Rooms: room-19, room-18, room-17, room-16 and 17 more." in messages[1].body


def test_a_dead_gateway_names_the_rooms_to_patrol():
    dead, messages = {"kind": "dead-gateway", "rooms": ["a", "b", "c"], "unwatched_rooms": ["a", "b"]}, []
    play([(0, fault("g", **dead)), (20, fault("g", "cleared", 20, **dead))], until_s=200, messages=messages)
    assert "Not watched: a, b." in messages[0].body and "Not watched" not in messages[-1].body


def test_an_unwatched_room_passes_over_who_cannot_be_reached_and_a_brief_one_tells_nobody():
    assert play([unwatched(0, "a")], down=lambda name, _: name == "guard") == [(60, "supervisor", "alarm")]
    assert play([unwatched(0, "a"), unwatched(50, "a", "cleared")]) == []


def test_with_no_console_address_a_message_names_its_incident_and_has_no_link():
    messages = []
    play([at(0)], until_s=1, messages=messages, url=None)
    assert messages[0].link == "" and messages[0].body.endswith("\nIncident a")


@pytest.mark.parametrize("url", [None, "http://localhost:8080", "http://127.0.0.1", "http://[::1]/", "http://0.0.0.0"])
def test_a_link_that_no_phone_can_open_is_a_problem(url):
    assert "console_url" in Notify(url).link_problem and not Notify(CONSOLE).link_problem


def test_an_acknowledgement_that_crosses_the_alarm_does_not_quiet_it():
    story = [at(0, level="warning"), at(30, change="escalated"), at(30, change="acknowledged")]
    assert play(story) == [(0, "guard", "warning"), (30, "guard", "alarm")]


def test_a_warning_next_to_a_fire_that_is_acknowledged_is_told():
    story, messages = [at(0), at(10, change="acknowledged"), at(200, "b", level="warning", origin_incident="a")], []
    assert play(story, messages=messages, restarts=(220,))[2:] == [(200, "guard", "warning")]
    assert messages[2].title == "Fire warning: room-b, north" and messages[2].link.endswith("id=b")
