"""From the site log to events: outages, clocks, checkpoints, failing stages, and the limit on sites."""

import json
import os
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from schemas.config.settings import Config
from schemas.config.sites import Site
from schemas.errors import InputError
from schemas.events import Fault, IncidentEvent, Notice, Reject
from schemas.packing import deserialize, serialize
from streams import rehearsal
from streams.app.publisher import fitted
from streams.kafka import chunking
from streams.kafka.bundles import BeliefBundle, bundled
from streams.kafka.topics import MAX_MESSAGE_BYTES
from streams.monitoring.liveness import Liveness
from streams.ordering import site_limit, urgency
from streams.stages.decision import DecisionStage
from streams.stages.features import FeatureStage
from streams.stages.risk import RiskStage
from streams.state.checkpoint import Checkpoint, newest
from tests.streams.app.model import COMMANDS, READINGS, Topics, new_shard, of, smouldering
from tests.streams.app.rig import CALM, FIRE


class Running:
    """A worker's ingest and shard, which keep up with the topics."""

    def __init__(self, config=None):
        self.topics, self.shard, self.events = Topics(config=config), new_shard(config=config), []
        self.ingest = self.topics.ingest()
        self.wait(1)

    def wait(self, seconds, *messages, every_s=1):
        """The messages are sent again and again."""
        for _ in range(0, seconds, every_s):
            for message in messages:
                self.topics.write(message)
            self.topics.turn(self.ingest, takes_s=every_s)
            self.events += self.topics.run(self.shard)

    def send(self, message):
        self.wait(1, message)
        self.wait(2)

    def faults(self, kind):
        return [fault for fault in of(Fault, self.events) if fault.kind == kind]

    def alarms(self):
        return [(event.site, event.node) for event in of(IncidentEvent, self.events) if event.onset == "alarm"]


@pytest.mark.parametrize("append_time", [True, False])
def test_ten_minutes_of_our_own_outage_silence_only_the_node_that_stopped(append_time):
    topics = Topics(append_time=append_time)
    ingest = topics.ingest()
    for step in range(80):
        for node, partition in (("a", 0), ("b", 1), ("stopped", 1))[: 3 if step < 20 else 2]:
            topics.write({"node": node, "time": topics.now_s} | CALM, partition)
        if step < 20:
            topics.turn(ingest, takes_s=10)
        else:
            topics.now_s += 10
    ingest = topics.ingest(ingest.next_offsets)
    for _ in range(50):
        topics.turn(ingest, most=7)
    assert [(fault.kind, fault.node) for fault in of(Fault, topics.run(new_shard()))] == [("silent-node", "stopped")]


def test_a_source_that_is_not_read_is_a_fault_until_it_is():
    run = Running()
    run.ingest = run.topics.ingest({(READINGS, 0): 0, (COMMANDS, 0): 0})
    run.wait(70)
    (fault,) = run.faults("input-delayed")
    assert fault.site == "*" and f"{READINGS}:1 lags or is not read" in fault.reason
    run.ingest = run.topics.ingest()
    run.wait(15)
    assert [fault.change for fault in run.faults("input-delayed")] == ["raised", "cleared"]


def test_a_deferred_escalation_does_not_wait_for_a_source_that_stays_away():
    run, first, second = Running(), {"node": "a", "room": "shop"}, {"node": "b", "room": "shop"}
    run.send(first | FIRE)
    run.ingest = run.topics.ingest({(READINGS, 0): 1, (COMMANDS, 0): 0})
    run.wait(120, first | FIRE, second | FIRE, every_s=10)
    run.shard = new_shard(run.shard.stored())
    changes = ["raised", "updated", "escalated"]
    assert [event.change for event in of(IncidentEvent, run.events)] == changes

    run.wait(400, *(node | {"device_alarm": False} for node in (first, second)), every_s=10)
    run.ingest = run.topics.ingest()
    run.wait(5)
    assert [e.change for e in of(IncidentEvent, run.events) if e.change != "reminded"] == [*changes, "subsided"]


@pytest.mark.parametrize("ending", ["acknowledged", "subsided"])
def test_nothing_overtakes_a_deferred_escalation_while_the_watermark_lags(ending):
    run = Running(Config(incidents=replace(Config().incidents, calm_after_s=30)))
    nodes = [{"node": node, "room": "shop"} for node in "ab"]
    run.send(nodes[0] | FIRE)
    run.ingest = run.topics.ingest({(READINGS, 0): 1, (COMMANDS, 0): 0})
    run.wait(36, *(node | FIRE for node in nodes), every_s=2)
    run.wait(34, *(node | {"device_alarm": ending != "subsided"} for node in nodes), every_s=2)
    if ending == "acknowledged":
        run.send({"command": "acknowledge", "by": "Ana", "incident": of(IncidentEvent, run.events)[0].incident})
    run.wait(3)
    assert [e.change for e in of(IncidentEvent, run.events) if e.change != "updated"] == ["raised", "escalated", ending]


@pytest.mark.parametrize("step_s", [3600, -3600, 20])
def test_a_brief_step_of_the_broker_s_clock_costs_no_reminder_and_hides_no_silence(step_s):
    run, nodes = Running(), [{"node": node} | CALM for node in "ab"]
    run.wait(100, *nodes, every_s=10)
    run.send({"node": "before"} | FIRE)
    run.topics.error_s = step_s
    run.wait(10, *nodes, {"node": "during"} | FIRE, every_s=2)
    run.topics.error_s = 0
    run.send({"node": "after"} | FIRE)
    assert [node for _, node in run.alarms()] == ["before", "during", "after"]
    assert {event.change for event in of(IncidentEvent, run.events)} == {"raised"}
    assert [(fault.kind, fault.site) for fault in of(Fault, run.events)] == [("wrong-clock", "*")]

    run.wait(300, nodes[0], every_s=10)
    silent = {node for fault in of(Fault, run.events) for node in fault.nodes}
    assert "b" in silent and "a" not in silent
    assert [fault.change for fault in run.faults("wrong-clock")] == ["raised", "cleared"]


def test_a_clock_that_is_put_back_for_good_is_followed_and_a_fault_until_it_has_caught_up():
    run = Running()
    run.topics.error_s = -1000
    run.wait(400, {"node": "a"} | CALM, every_s=10)
    run.send({"node": "b"} | FIRE)
    run.wait(10)
    assert [event.change for event in of(IncidentEvent, run.events)] == ["raised"]
    assert run.topics.beliefs[-1].watermark_s == pytest.approx(run.topics.now_s - 1000, abs=5)
    assert [fault.change for fault in run.faults("wrong-clock") if "put back" in fault.reason] == ["raised"]
    run.wait(1000, every_s=50)
    assert [fault.change for fault in run.faults("wrong-clock") if "put back" in fault.reason] == ["raised", "cleared"]


def test_a_listed_site_that_never_appears_gets_the_nearest_name_that_did():
    run = Running(Config(sites={"north-mall": Site()}))
    run.wait(250, *({"node": "a", "site": site} | CALM for site in ("south-mall", "North Mall")), every_s=10)
    (fault,) = run.faults("quiet-site")
    assert fault.site == "north-mall" and fault.reason.endswith("The nearest name that has come is 'North Mall'")


@pytest.fixture
def few_sites(monkeypatch):
    monkeypatch.setattr(site_limit, "MOST_SITES", 4)
    monkeypatch.setattr(site_limit, "RESERVED_SITES", 1)


def flood(sites):
    return [{"node": "x", "site": f"junk-{number}"} | CALM for number in range(sites)]


def test_names_heard_once_give_way_and_expire(few_sites):
    run = Running()
    run.wait(20, {"node": "a", "site": "known"} | CALM)
    run.send({"node": "a", "site": "burning"} | FIRE)
    run.send(flood(50))
    (fault,) = run.faults("too-many-sites")
    assert "'junk-2' and 47 more" in fault.reason and len(of(Reject, run.events)) == 1

    run.wait(2000, every_s=100)
    run.wait(20, {"node": "a", "site": "real"} | CALM)
    assert set(run.shard._sites) == {"known", "burning", "junk-1", "real"}
    run.wait(200_000, every_s=2000)
    assert set(run.shard._sites) == {"known", "burning", "real"}
    junk = [fault.change for fault in of(Fault, run.events) if fault.site.startswith("junk")]
    assert junk and junk.count("raised") == junk.count("cleared")
    liveness = Liveness()
    liveness.worker_spoke(0, run.topics.beliefs)
    assert set(liveness._sites) == set(run.shard._sites)


def test_many_sites_that_are_heard_once_give_one_fault_and_a_slow_real_one_is_still_missed(monkeypatch):
    monkeypatch.setattr(site_limit, "MOST_EXPIRED", 12)
    run, slow = Running(), {"node": "a", "site": "slow"} | CALM
    run.send([*flood(25), slow, {"node": "a", "site": "burning"} | FIRE])
    run.wait(1000, every_s=25)
    assert set(run.shard._sites) == {"burning"}
    assert [(fault.site, fault.kind) for fault in of(Fault, run.events)] == [
        ("*", "too-many-sites"),
        ("burning", "silent-node"),
    ]
    run.send(slow)
    run.wait(1000, every_s=50)
    assert [fault.site for fault in run.faults("silent-node")] == ["burning", "slow"]


def test_a_fire_does_not_wait_for_a_flood_of_sites_to_be_set_up():
    run = Running()
    run.wait(1, [*flood(70), {"node": "a", "site": "real"} | FIRE])
    run.wait(1)
    assert run.alarms() == [("real", "a")] and len(run.shard._sites) < 50
    run.wait(5)
    assert sum(map(len, run.topics.beliefs)) == 71


@pytest.mark.parametrize("name", ["node", "site"])
def test_a_flood_of_alarms_takes_turns_with_other_sites_and_none_is_lost(monkeypatch, name):
    monkeypatch.setattr(urgency, "MOST_NEW_NODES", 10)
    run = Running()
    run.send({"node": "a", "site": "real"} | CALM)
    run.wait(1, [{"node": "x", "site": "junk", name: f"junk-{number}"} | FIRE for number in range(200)])
    run.wait(1, [{"node": "a", "site": site} | FIRE for site in ("real", "new")])
    run.wait(1)
    assert {("real", "a"), ("new", "a")} <= set(run.alarms()) and len(run.alarms()) < 130
    run.shard = new_shard(run.shard.stored())
    run.wait(20)
    assert len(run.alarms()) == len(set(run.alarms())) == 202


def test_a_site_that_is_always_warm_is_held_back_only_once(monkeypatch):
    monkeypatch.setattr(urgency, "MOST_NEW_NODES", 10)
    run, warm = Running(), [{"node": f"n{number}", "temperature_c": 42} for number in range(50)]
    run.wait(10, warm)
    assert sum(map(len, run.topics.beliefs)) == 500


def test_a_fire_past_the_limit_on_sites_still_alarms(few_sites):
    run = Running()
    run.send([*flood(50), *({"node": "a", "site": site} | FIRE for site in ("real", "other"))])
    assert run.alarms() == [("real", "a"), ("overflow-0", "other/a")]


@settings(max_examples=20)
@given(st.integers(0, 60), st.integers(1, 20))
def test_a_shard_resumed_anywhere_says_what_an_unbroken_one_does(offset, most):
    topics = smouldering()
    whole, shard = topics.run(new_shard()), new_shard()
    topics.log, rest = topics.log[:offset], topics.log[offset:]
    events = topics.run(shard, most)
    topics.log += rest
    events += topics.run(new_shard(shard.stored()), most)
    assert of(IncidentEvent, whole) and events == whole


def test_a_half_written_checkpoint_leaves_the_last_whole_one(monkeypatch):
    monkeypatch.setattr(chunking, "MAX_MESSAGE_BYTES", 20)
    old, whole, half = (list(chunking.chunks(serialize(Checkpoint(1, offset)))) for offset in (1, 2, 3))
    interleaved = [chunk for pair in zip(whole, half[:-1], strict=False) for chunk in pair] + whole[-1:]
    assert len(whole) > 3 and newest(old[2:] + interleaved).offset == 2
    assert newest(old + half[:-1]).offset == 1


def test_state_from_a_later_release_is_named_and_not_misread(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(Checkpoint, "VERSION", 99)
        stored = serialize(Checkpoint(1))
    with pytest.raises(InputError, match="format version 99"):
        newest(chunking.chunks(stored))


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize(
    ("stage", "failure"),
    [(FeatureStage, kill), (DecisionStage, lambda: 1 / 0), (RiskStage, lambda: 1 / 0), (RiskStage, signal.pause)],
)
def test_input_that_crashes_kills_or_hangs_a_stage_is_set_aside_and_still_alarms(monkeypatch, stage, failure):
    run, step = Running(), stage.step
    run.send([{"node": "witness"} | CALM, {"node": "compiled"} | FIRE])

    def faulty(self, frame, *more):
        result = step(self, frame, *more)
        is_able = more[0] if more else "witness" in self.state.nodes.room_of
        return failure() if is_able and "cursed" in (frame if more else result).nodes else result

    monkeypatch.setattr(stage, "step", faulty)
    monkeypatch.setattr(rehearsal, "PATIENCE_S", 1 if failure is signal.pause else 60)
    run.topics.write([{"node": node} | FIRE for node in ("a", "cursed", "b")])
    run.shard = new_shard(run.shard.stored(), rehearses=True)  # the last one has died of it
    run.wait(2)
    assert [node for _, node in run.alarms()] == ["compiled", "a", "cursed", "b"]
    assert ["cursed" in reject.message for reject in of(Reject, run.events)] == [True]

    run.shard = new_shard(run.shard.stored())
    run.wait(400, every_s=100)
    run.wait(3)
    assert [(fault.change, fault.nodes) for fault in run.faults("stage-failed")] == [
        ("raised", ["cursed"]),
        ("cleared", ["cursed"]),
    ]


def test_beliefs_and_events_of_any_size_fit_into_messages():
    topics, names = Topics(), [os.urandom(100).hex() for _ in range(9000)]
    for start in range(0, len(names), 1000):
        topics.write([{"node": node} | CALM for node in names[start : start + 1000]])
    topics.turn(topics.ingest())
    assert len(topics.log) > 1
    topics.run(new_shard())
    messages = list(bundled([replace(topics.beliefs[0], silent=names * 2)]))
    frames = [frame for message in messages for frame in deserialize(message, BeliefBundle).frames]
    assert max(map(len, messages)) <= MAX_MESSAGE_BYTES
    assert [frame.nodes[place] for frame in frames for place in frame.node] == names
    assert [node for frame in frames for node in frame.silent] == names * 2

    where = {"site": "s", "time": "2027-01-01T00:00:00Z", "nodes": names, "rooms": names, "zones": ["east"]}
    encoded = fitted(Fault(id="i", fault="f", change="raised", kind="quiet-site", reason="", **where))
    fault = json.loads(encoded)
    assert len(encoded) <= MAX_MESSAGE_BYTES and fault["nodes"][:999] == names[:999] and fault["zones"] == ["east"]


@pytest.mark.parametrize(("pause_s", "outages"), [(40, 0), (600, 1)])
def test_an_outage_is_put_on_record_when_it_is_over(pause_s, outages):
    run = Running()
    run.wait(5, {"node": "a"} | CALM)
    run.shard = new_shard(run.shard.stored())
    run.topics.now_s += pause_s
    run.ingest = run.topics.ingest()
    run.wait(5, {"node": "a"} | CALM)
    lasted_s = [(it.until - it.time).total_seconds() for it in of(Notice, run.events) if it.kind == "outage"]
    assert lasted_s == pytest.approx([pause_s] * outages, abs=5)
