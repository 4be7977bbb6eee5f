"""Whatever people did before, a fire reaches a phone and a receiver, and so does a room that goes blind."""

import random

import msgspec
import pytest

from schemas.config.contacts import Contact
from schemas.config.outputs import Webhook
from schemas.events import Fault, IncidentEvent, Notice, instant
from streams.sinks.notify.escalation import Escalation, telling
from streams.sinks.notify.messages import write
from streams.sinks.webhook.routing import Router
from tests.streams.stages.story import CALM, FIRE, START, Story, iso, series

ROOM_OF = {"a1": "a", "a2": "a", "b1": "b", "c1": "c", "d1": "d"}
ROOMS = {"a": {"zone": "east", "neighbours": ["b"]}, "b": {"zone": "east", "neighbours": ["c"]}, "c": {}, "d": {}}
AIRS = [CALM, CALM, CALM, None, FIRE, *(CALM | {"smoke_pct_m": smoke} for smoke in (6, 25)), CALM | {"co_ppm": 40}]
CONTACTS = [Contact("guard", "URL"), Contact("supervisor", "URL", after_s=120)]


class Night:
    """The stages and both sinks, ten seconds at a time."""

    def __init__(self):
        self.story = Story(sites={"default": {"rooms": ROOMS}}, contacts=msgspec.to_builtins(CONTACTS))
        self.second, self.air, self.published, self.told, self.posted = 0, dict.fromkeys(ROOM_OF, CALM), [], [], []
        self.room_of, self._taken = ROOM_OF.copy(), 0
        self.restart_sinks()

    def restart_sinks(self):
        self.escalation, self.router = Escalation(self.story.config), Router(Webhook("desk", "http://desk.example"))
        for event, time_s in sorted(self.published, key=lambda it: type(it[0]).__name__):  # topic by topic
            self.escalation.take(event, time_s)
            self.router.recall(event, was_sent=True)

    def wait(self, seconds):
        for _ in range(seconds // 10):
            self.second, airs = self.second + 10, self.air.items()
            self.story.hear(*(series(self.second, 1, it, base=air, room=self.room_of[it]) for it, air in airs if air))
            now_s, events, self._taken = START + self.second, self.story.events[self._taken :], len(self.story.events)
            for event in [event for event in events if isinstance(event, IncidentEvent | Fault)]:
                self._publish(event, now_s)
                self.posted += [event] * bool(self.router.route(event))
            for alert, contact, news in list(self.escalation.due(now_s, lambda *_: False)):
                self.told.append((contact.name, news, write(alert, news, self.story.config, now_s)))
                details = msgspec.to_builtins(telling(alert, contact, news)) | {"delivered": True}
                told = Notice(id="", kind="told", site="default", time=instant(now_s), reason="", details=details)
                self._publish(told, now_s)

    def command(self, name, **fields):
        self.story.now_s = START + self.second
        self.story.command(name, **fields)

    def open_incidents(self):
        return [it for it in {it.incident: it for it in self.story.incidents}.values() if it.change != "closed"]

    def meddle(self, dice):
        area = dice.choice([{"zone": "east"}, *({"room": room} for room in "abc")])
        until, name = iso(self.second + dice.choice([60, 400, 9000])), "none"
        if incidents := self.open_incidents():
            name = dice.choice(incidents).incident
        verdict = {"verdict": dice.choice(["nuisance", "fire"]), "cause": "dust", "whole_fire": dice.random() < 0.5}
        dice.choice(
            [
                lambda: self.command("walk-test-start", until=until, **area),
                lambda: self.command("walk-test-end"),
                lambda: self.command("maintenance", until=until, **area),
                lambda: self.command("acknowledge", incident=name),
                lambda: self.command("close", incident=name, **verdict),
                self.story.restart,
                self.restart_sinks,
            ]
        )()
        self.air[dice.choice(list(ROOM_OF)[:-1])] = dice.choice(AIRS)
        self.wait(dice.choice([10, 30, 70, 200]))

    def _publish(self, event, now_s):
        self.published.append((event, now_s))
        self.escalation.take(event, now_s)


def after_meddling(seed):
    night, dice = Night(), random.Random(seed)
    night.wait(60)
    for _ in range(12):
        night.meddle(dice)
    return night, dice


@pytest.mark.parametrize("seed", range(4))
def test_a_growing_fire_calls_the_guard_and_then_the_supervisor(seed):
    night, dice = after_meddling(seed)
    for incident in night.open_incidents():
        night.command("acknowledge", incident=incident.incident)
    node, night.told, night.posted = dice.choice(list(ROOM_OF)[:-1]), [], []
    for step in range(32):
        night.air[node] = {"temperature_c": 25 + 6.1 * step, "smoke_pct_m": 20 + step, "co_ppm": 70 + 9 * step}
        night.wait(10)
        if step == 12:
            assert "guard" in [name for name, news, message in night.told if message.urgency == "alarm"]
            calls = [it for it in night.posted if it.change in ("raised", "escalated") and it.room == ROOM_OF[node]]
            assert [it for it in calls if isinstance(it, IncidentEvent) and it.level == "alarm"]
    assert "supervisor" in [name for name, news, message in night.told if message.urgency == "alarm"]


@pytest.mark.parametrize("seed", range(4, 6))
def test_a_room_that_goes_blind_is_named_to_the_guard(seed):
    night, dice = after_meddling(seed)
    room = dice.choice("abc")
    night.air |= {node: None for node in ROOM_OF if ROOM_OF[node] == room}
    night.wait(1800)
    latest = {fault.fault: fault for fault in night.story.faults}.values()
    assert any(room in fault.unwatched_rooms for fault in latest if fault.change == "raised")
    titles = ("Room not watched", "Fire detection fault:")
    assert any(name == "guard" and message.title.startswith(titles) for name, _, message in night.told)


def titles_after(*steps):
    """What the guard reads after the last of these steps: nodes that stop, start, move or are retired."""
    night = Night()
    night.wait(100)
    for step in steps:
        verb, node = step.split()
        night.told, night.air[node] = [], CALM if verb in ("start", "move") else None
        night.room_of[node] = "b" if verb == "move" else "a"
        if verb == "retire":
            night.command("retire", node=node)
        night.wait(1100 if step is steps[-1] else 250)
        night.story.restart()
    return [message.title.split(":")[0] for name, _, message in night.told if name == "guard"]


@pytest.mark.parametrize(
    "steps",
    [
        ("stop a1", "retire a2"),
        ("stop a1", "move a2"),
        ("stop a1", "stop a2", "start a3", "stop a3"),
        ("stop a1", "stop a2", "start a3", "retire a3"),
        ("retire a2", "stop a1", "start a2", "move a2"),
        ("stop a2", "stop a1", "start a2", "stop a2"),
    ],
    ids=", ".join,
)
def test_the_guard_hears_whenever_a_room_loses_its_last_sound_node(steps):
    assert titles_after(*steps) == ["Room not watched"]


@pytest.mark.parametrize("steps", [("stop a1", "stop a2", "retire a2"), ("retire a1", "stop a2", "retire a2")])
def test_retiring_a_dead_node_does_not_say_that_the_fault_is_over(steps):
    assert "Fire detection fault cleared" not in titles_after(*steps)


def test_a_new_node_ends_the_fault_of_a_room_that_had_only_dead_ones():
    assert titles_after("stop a1", "retire a2", "start a3") == ["Fire detection fault cleared"]
