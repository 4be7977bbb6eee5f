"""From the site log to events: outages, snapshots, crashing stages, and the stored formats."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.detector.model import load_detector
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import Fault, IncidentEvent, Reject
from schemas.packing import deserialize, load, serialize
from streams.host import pieces
from streams.host.messages import Entry, EvidenceBundle, FeatureBundle
from streams.host.outbox import bundled, fitted
from streams.host.shard import Shard, StageCrash
from streams.host.snapshots import Crash, Snapshot, newest
from streams.kafka.bundles import BeliefBundle
from streams.kafka.topics import MAX_MESSAGE_BYTES
from streams.stages.decision import DecisionStage
from streams.stages.risk import RiskStage
from tests.streams.host.model import COMMANDS, READINGS, Topics
from tests.streams.host.rig import CALM, FIRE
from tests.streams.host.samples import SAMPLES, smouldering

DETECTOR = load_detector(None)


def new_shard(sealed=None, crash=None):
    return Shard(0, Config(), DETECTOR, deserialize(sealed, Snapshot) if sealed else Snapshot(1), crash)


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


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
    ingest = topics.ingest(ingest.positions)
    for _ in range(50):
        topics.turn(ingest, most=7)
    assert [(fault.kind, fault.node) for fault in of(Fault, topics.run(new_shard()))] == [("silent-node", "stopped")]


def test_a_source_that_is_not_read_is_named(caplog):
    topics = Topics()
    ingest = topics.ingest({(READINGS, 0): 0, (COMMANDS, 0): 0})
    for _ in range(70):
        topics.turn(ingest, takes_s=1)
    topics.run(new_shard(), most=1)
    assert caplog.text.count(f"{READINGS}:1 lags or is not read") == 1


@given(st.integers(0, 60), st.integers(1, 20))
def test_a_shard_resumed_anywhere_says_what_an_unbroken_one_does(offset, most):
    topics = smouldering()
    whole, shard = topics.run(new_shard()), new_shard()
    topics.log, rest = topics.log[:offset], topics.log[offset:]
    events = topics.run(shard, most)
    topics.log += rest
    events += topics.run(new_shard(shard.sealed()), most)
    assert of(IncidentEvent, whole) and events == whole


def test_a_half_written_snapshot_leaves_the_last_whole_one(monkeypatch):
    monkeypatch.setattr(pieces, "MAX_MESSAGE_BYTES", 20)
    old, whole, half = (list(pieces.cut(f"w-{offset}", serialize(Snapshot(1, offset)))) for offset in (1, 2, 3))
    interleaved = [piece for pair in zip(whole, half[:-1], strict=False) for piece in pair] + whole[-1:]
    assert len(whole) > 3 and newest(old[2:] + interleaved)[0].offset == 2
    assert newest(old + half[:-1])[0].offset == 1


def test_state_from_a_later_release_is_named_and_not_misread(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(Snapshot, "VERSION", 2)
        sealed = serialize(Snapshot(1))
    with pytest.raises(InputError, match="format version 2"):
        newest(pieces.cut("w-1", sealed))


@pytest.mark.parametrize("stage", [DecisionStage, RiskStage])
def test_a_later_stage_that_crashes_again_costs_no_alarm(monkeypatch, stage):
    step = stage.step

    def faulty(self, observed, more):
        result = step(self, observed, more)
        return 1 / 0 if "cursed" in observed.nodes and more else result

    monkeypatch.setattr(stage, "step", faulty)
    topics = Topics()
    topics.write([{"node": node} | FIRE for node in ("a", "cursed", "b")])
    ingest = topics.ingest()
    topics.turn(ingest)
    with pytest.raises(StageCrash) as crash:
        topics.run(new_shard())

    shard = new_shard(crash=crash.value.note)
    events = topics.run(shard)
    assert [event.node for event in of(IncidentEvent, events)] == ["a", "cursed", "b"]
    assert len(of(Reject, events)) == (stage is DecisionStage)
    topics.turn(ingest, takes_s=400)
    for _ in range(10):
        topics.turn(ingest, takes_s=1)
    monkeypatch.undo()
    events += topics.run(new_shard(shard.sealed()))
    assert [fault.change for fault in of(Fault, events) if fault.kind == "stage-failed"] == ["raised", "cleared"]


def test_the_stored_snapshot_resumes_with_its_open_alarm():
    shard, topics = new_shard((SAMPLES / "snapshot").read_bytes(), load(SAMPLES / "crash", Crash)), smouldering()
    alarm = msgspec.json.decode((SAMPLES / "alarm.json").read_bytes(), type=IncidentEvent)
    assert shard.offset == len(topics.log)
    topics.write({"command": "acknowledge", "incident": alarm.incident, "by": "guard"})
    topics.turn(topics.ingest(), takes_s=2)
    changes = [(event.incident, event.change) for event in of(IncidentEvent, topics.run(shard))]
    assert changes == [(alarm.incident, "acknowledged")]


def test_the_stored_messages_open():
    assert load(SAMPLES / "entry", Entry).parcels[0].readings.senders[0][0] == "a"
    rows = len(load(SAMPLES / "features", FeatureBundle).frames[0])
    assert load(SAMPLES / "evidence", EvidenceBundle).masses[0].shape == (rows, 4)
    assert len(load(SAMPLES / "beliefs", BeliefBundle).frames[0]) == rows > 0


def test_beliefs_and_events_of_any_size_fit_into_messages():
    topics, shard = Topics(), new_shard()
    names = [f"{number:0150}" for number in range(9000)]
    for start in range(0, len(names), 1000):
        topics.write([{"node": node} | CALM for node in names[start : start + 1000]])
    topics.turn(topics.ingest())
    assert len(topics.log) > 1
    shard.await_evidence(shard.observe(topics.unread(shard)))
    messages = list(bundled(shard.conclude([]).beliefs))
    frames = [frame for message in messages for frame in deserialize(message, BeliefBundle).frames]
    assert max(map(len, messages)) <= MAX_MESSAGE_BYTES
    assert [frame.nodes[place] for frame in frames for place in frame.node] == names

    topics.turn(topics.ingest(), takes_s=2000)
    topics.turn(topics.ingest(), takes_s=1)
    (quiet,) = of(Fault, topics.run(shard))
    assert len(quiet.nodes) == 9000 and len(fitted(quiet)) <= MAX_MESSAGE_BYTES
