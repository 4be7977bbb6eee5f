"""From input partitions to frames: order, repeats and watermarks."""

import os
import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.packing import deserialize
from streams import rehearsal
from streams.ordering.reorder_buffer import SCATTERED_PATIENCE_S
from streams.ordering.sequencer import Sequencer
from streams.ordering.site_limit import SiteLimit
from streams.ordering.site_log import Entry
from tests.streams.app.model import BEGINNING_S, COMMANDS, READINGS, Topics


class Line:
    def __init__(self, partitions=2):
        self.topics, self.sequencer, self.frames, self.rejects = Topics(partitions), Sequencer(), [], []

    def write(self, node, number, partition=0, **fields):
        self.topics.write({"node": node, "time": 1.7e9 + number, "co_ppm": number} | fields, partition)

    def turn(self, *ingests, times=1, **options):
        for ingest in ingests * times:
            for entry in self.topics.turn(ingest, **options):
                frames, rejects = self.sequencer.step(entry, self.topics.now_s, SiteLimit(0, lambda _: False))
                self.frames += frames
                self.rejects += rejects

    def numbers(self, node):
        rows = (row for frame in self.frames for row in self._rows(frame.readings))
        return [number for name, number in rows if name == node]

    def _rows(self, readings):
        return [(readings.senders[s][0], t - 1.7e9) for s, t in zip(readings.sender, readings.stamp_s, strict=True)]


@given(st.lists(st.integers(0, 2), min_size=1, max_size=60), st.integers(1, 30), st.data())
def test_a_backlog_comes_once_and_in_order_however_ingest_fetches_and_restarts(partitions, most, data):
    line = Line(3)
    for number, partition in enumerate(partitions):
        line.write("a", number, partition)
        line.topics.now_s += 10
    ingest = line.topics.ingest()
    for _ in range(4):
        line.turn(ingest, most=most, takes_s=0.001)
        committed = {place: data.draw(st.integers(0, offset)) for place, offset in ingest.next_offsets.items()}
        ingest = line.topics.ingest(committed)
    line.turn(ingest, times=70, most=most, takes_s=0.001)
    line.turn(ingest, times=10)

    assert line.numbers("a") == list(range(len(partitions)))
    for earlier, frame in zip(line.frames, line.frames[1:], strict=False):
        assert earlier.watermark_s <= min(frame.watermark_s, frame.readings.arrival_s.min(initial=frame.watermark_s))


@given(st.permutations(range(3)), st.integers(0, 2))
def test_readings_poured_into_several_partitions_are_put_back_in_order(order, fetched_early):
    line = Line(3)
    ingest = line.topics.ingest()
    for turn, partition in enumerate(order):
        for number in range(partition, 60, 3):
            line.write("a", number, partition)
        if turn == fetched_early:
            line.turn(ingest, takes_s=0.01)
    line.turn(ingest, times=15)
    assert line.numbers("a") == list(range(60))


def test_a_clock_that_is_set_back_keeps_its_order_within_one_partition():
    line = Line()
    for number in (5, 6, 1, 2):
        line.write("a", number)
    line.turn(line.topics.ingest(), times=5)
    assert line.numbers("a") == [5, 6, 1, 2]


@pytest.mark.parametrize(("partition_of_first", "waits_s"), [(0, 0.1), (1, SCATTERED_PATIENCE_S + 0.6)])
def test_only_a_scattered_site_waits_for_a_dead_source_and_time_stands_still(partition_of_first, waits_s):
    line = Line()
    living, dying = line.topics.ingest({(READINGS, 0): 0, (COMMANDS, 0): 0}), line.topics.ingest({(READINGS, 1): 0})
    for number, partition in enumerate((partition_of_first, 0)):
        line.write("a", number, partition)
        line.turn(living, dying, times=15)
    died_s = line.topics.now_s
    line.turn(living, times=10)
    line.write("a", 2)
    line.turn(living)
    assert (2 in line.numbers("a")) == (partition_of_first == 0)
    line.turn(living, times=round(waits_s * 10))
    assert line.numbers("a") == [0, 1, 2] and line.frames[-1].watermark_s <= died_s


def test_a_fresh_reading_does_not_wait_for_another_partition_s_backlog():
    line = Line()
    for partition, (node, count) in enumerate((("old", 2000), ("fresh", 15))):
        for number in range(count):
            line.write(node, number, partition)
            line.topics.now_s += 1
    line.turn(line.topics.ingest(), times=20, most=10)
    assert len(line.numbers("fresh")) == 15 and len(line.numbers("old")) <= 200


def test_a_request_takes_its_place_among_the_rows():
    line = Line()
    line.write("a", 0)
    line.topics.now_s += 1
    line.topics.write({"command": "retire", "node": "a", "by": "fitter"})
    line.topics.now_s += 1
    line.write("a", 1)
    line.turn(line.topics.ingest(), line.topics.ingest(), times=3)
    assert [(len(frame.readings), len(frame.requests)) for frame in line.frames] == [(1, 1), (1, 0)]


def test_a_topic_that_is_made_anew_is_not_taken_for_a_repeat():
    line = Line()
    for numbers in ([0, 1, 2], [3], [4, 5]):
        line.topics.inputs[READINGS, 0].clear()
        for number in numbers:
            line.write("a", number)
        line.turn(line.topics.ingest(), line.topics.ingest(), times=5)
    assert line.numbers("a") == list(range(6))


def test_time_passes_for_a_listed_site_once_every_source_has_spoken():
    line = Line()
    line.sequencer.expect(["annex"])
    line.turn(line.topics.ingest({(READINGS, 0): 0, (COMMANDS, 0): 0}), times=50)
    assert not line.frames
    line.turn(line.topics.ingest(), times=50)
    assert {frame.site for frame in line.frames} == {"annex"} and line.frames[-1].watermark_s > BEGINNING_S + 7


@pytest.mark.parametrize("failure", [lambda: 1 / 0, lambda: os.kill(os.getpid(), signal.SIGKILL), signal.pause])
def test_a_message_that_crashes_kills_or_hangs_the_decoder_costs_only_itself(monkeypatch, failure):
    monkeypatch.setattr(rehearsal, "PATIENCE_S", 0.5)
    line = Line()
    ingest = line.topics.ingest()
    decode, ingest._rehearsals = ingest._decoder.decode, rehearsal.Rehearsals()
    decode(READINGS, [b'{"node": "compiled", "time": 1.7e9, "co_ppm": 1}'], np.zeros(1), None)
    monkeypatch.setattr(ingest._decoder, "decode", lambda *a: failure() if b"cursed" in b"".join(a[1]) else decode(*a))
    for number, node in enumerate(["a", "a", "a", "cursed", "a"]):
        line.write(node, number)
    line.turn(ingest)
    assert [reject.source for reject in line.topics.rejects] == [f"{READINGS}:0:3"]
    line.turn(ingest, times=5)
    assert line.numbers("a") == [0, 1, 2, 4]


@pytest.mark.parametrize(
    "message",
    [
        {"command": "maintenance", "room": "r", "by": "fitter", "until": "9999-12-31T23:59:59-23:00"},
        {"command": "maintenance", "room": "r", "by": "fitter", "until": "0001-01-01T00:00:00+23:00"},
        {"command": "retire", "node": "\ud800", "by": "fitter"},
        {"node": "\ud800", "co_ppm": 1},
        {"node": "a", "site": "\udfff", "co_ppm": "1"},
    ],
)
def test_what_the_log_could_not_hold_is_rejected(message):
    line = Line()
    line.topics.write(message)
    line.turn(line.topics.ingest())
    assert len(line.topics.rejects) == 1 and deserialize(line.topics.log[0].value, Entry).positions


def settled():
    """A line whose one site is no longer new, just after a heartbeat."""
    line = Line()
    ingest = line.topics.ingest()
    line.write("a", 0)
    line.turn(ingest, times=60)
    while not line.topics.turn(ingest, takes_s=0.01):
        pass
    return line, ingest


def test_calm_readings_share_a_write_and_are_not_committed_before_it():
    line, ingest = settled()
    for number in (1, 2, 3):
        line.write("a", number)
        assert not line.topics.turn(ingest) and ingest.passed_offsets[READINGS, 0] == 1
    line.turn(ingest, times=2)
    assert line.numbers("a") == [0, 1, 2, 3] and ingest.passed_offsets[READINGS, 0] == 4


@pytest.mark.parametrize(
    "urgent",
    [{"temperature_c": 31}, {"smoke_pct_m": 0.7}, {"co_ppm": 6}, {"pm25_ugm3": 60}, {"device_alarm": True}],
)
def test_an_urgent_reading_goes_at_once_with_what_has_gathered(urgent):
    line, ingest = settled()
    line.write("a", 1)
    line.turn(ingest, takes_s=0.01)
    line.write("a", 2, **urgent)
    line.turn(ingest, takes_s=0.01)
    assert line.numbers("a") == [0, 1, 2]
