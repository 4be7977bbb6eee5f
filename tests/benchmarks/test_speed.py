"""The benchmark compares like with like. Nothing is timed here."""

from collections import defaultdict
from datetime import timedelta

import numpy as np
import pytest

from benchmarks.speed.checks import BenchmarkError, check_fires, check_same_alarms
from benchmarks.speed.estate import LEAST_ROUNDS, WARM_UP_ROUNDS, Estate
from benchmarks.speed.forms import LISTS, PRESETS, SINGLE
from benchmarks.speed.peers.batches import Batches
from benchmarks.speed.peers.rows import Rows
from benchmarks.speed.peers.scoring import compiled_belief
from models.detector.features import FEATURE_NAMES
from models.detector.model import load_detector
from schemas.config.inputs import Mapping
from schemas.config.settings import Config
from schemas.events import IncidentEvent
from schemas.messages.decoder import Decoder

NOW_S = 1_800_000_000


class Store(dict):
    get_bytes, set_bytes = dict.get, dict.__setitem__


@pytest.fixture
def estate():
    estate = Estate(nodes=40, sites=2)
    estate.set_clock(NOW_S - 1000)
    return estate


@pytest.fixture
def messages(estate):
    return list(SINGLE.messages(estate.readings(estate.nodes * (WARM_UP_ROUNDS + LEAST_ROUNDS))))


@pytest.fixture
def expected(messages):
    return alarms(Batches(Config()).step([value for _, value in messages], [NOW_S * 1000] * len(messages)))


def alarms(events):
    alarming = [event for event in events if isinstance(event, IncidentEvent) and event.level == "alarm"]
    return {event.node: event.time for event in reversed(alarming)}


def test_the_fires_alarm_and_nothing_else_does(estate, expected):
    assert expected.keys() == estate.burning and len(expected) == 4


def test_a_message_at_a_time_gives_the_same_alarms(messages, expected):
    rows, rooms = Rows(Config(), compiled=False), defaultdict(Store)
    assert alarms(event for key, value in messages for event in rows.step(value, NOW_S, rooms[key])) == expected


def test_compiled_scoring_believes_what_the_detector_does():
    detector, sources, random = load_detector(), Config().detection.evidence, np.random.default_rng(0)
    rows = (random.random((300, len(FEATURE_NAMES))) * np.geomspace(0.01, 30, 300)[:, None]).astype(np.float32)
    fused, belief = detector.believe(rows, sources), compiled_belief(detector, sources)
    expected = fused[:, :2].sum(axis=1) / fused[:, :3].sum(axis=1)
    assert expected.min() < 0.1 and expected.max() > 0.9
    assert [belief(row[None]) for row in rows] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("form", [SINGLE, LISTS, *PRESETS.values()])
def test_every_form_carries_every_reading(estate, form):
    sent = estate.readings(estate.nodes)
    payloads = [value for _, value in form.messages(sent)]
    decoder = Decoder(Config(mappings=(Mapping(topic="in", preset=form.preset),)))
    decoded = decoder.decode("in", payloads, np.full(len(payloads), NOW_S))
    found = {
        readings.senders[sender][0]: round(float(values[0]), 2)
        for readings, _ in decoded.readings.values()
        for sender, values in zip(readings.sender, readings.values, strict=True)
    }
    assert found == {each["node"]: each["temperature_c"] for each in sent} and not decoded.refused


def test_a_missed_late_or_invented_alarm_stops_the_benchmark(estate, expected):
    node, time = next(iter(expected.items()))
    missing = {other: when for other, when in expected.items() if other != node}
    with pytest.raises(BenchmarkError, match=node):
        check_fires("a peer", estate, missing)
    for found in (missing, expected | {node: time + timedelta(seconds=20)}, expected | {"calm": time}):
        with pytest.raises(BenchmarkError, match="differ"):
            check_same_alarms("a peer", expected, found)
    check_same_alarms("a peer", expected, expected | {node: time + timedelta(seconds=10)})
