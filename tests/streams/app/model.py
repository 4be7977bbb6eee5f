"""Ingest and one partition of the site log with no broker, on a clock that the test moves."""

import json
from types import SimpleNamespace

from models.detector.model import load_detector
from schemas.config.settings import Config
from schemas.messages.decoder import Decoder
from schemas.packing import deserialize, serialize
from streams.app.shard import Shard
from streams.kafka.chunking import chunks
from streams.ordering.clock import BrokerClock
from streams.ordering.ingest import Ingest
from streams.ordering.site_log import Batch, Entry
from streams.state.checkpoint import Checkpoint

BEGINNING_S = 1_800_000_000.0
READINGS, COMMANDS = Config().broker.topic("readings"), Config().broker.topic("commands")


def new_shard(stored=None, config=None, detector=None, rehearses=False):
    checkpoint = deserialize(stored, Checkpoint) if stored else Checkpoint(1)
    shard = Shard(0, config or Config(), detector or load_detector(None), checkpoint)
    shard._rehearsals._steps_left = rehearses
    return shard


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


class Topics:
    """`now_s` is the true time, and the broker's clock is `error_s` ahead of it."""

    def __init__(self, partitions=2, append_time=True, config=None):
        self.now_s, self.error_s, self.log, self._append_time = BEGINNING_S, 0, [], append_time
        self.inputs = {(READINGS, number): [] for number in range(partitions)} | {(COMMANDS, 0): []}
        self._partitions, self._config = {READINGS: partitions, COMMANDS: 1}, config or Config()
        self.clock, self.beliefs = BrokerClock(lambda: self.now_s, lambda: self.now_s), []
        self.clock.learn(self.now_s, 0)

    def write(self, message, partition=0):
        records = self.inputs[COMMANDS if "command" in message else READINGS, partition]
        records.append(self._record(len(records), None, json.dumps(message).encode(), int(self._append_time)))

    def ingest(self, offsets=None):
        """A new one, of the given input partitions or of all from their beginnings."""
        offsets = offsets or dict.fromkeys(self.inputs, 0)
        ingest = Ingest(self._config, Decoder(self._config), list(offsets), 1)
        ingest.next_offsets = dict(offsets)
        ingest._rehearsals._steps_left = 0  # forking would make these tests slow
        return ingest

    def turn(self, ingest, most=10**9, takes_s=0.1):
        """One round, which fetches at most so many records of each partition. Gives the new entries."""
        self.now_s += takes_s
        ingest.note_ends(self.clock.now_s(), {source: len(records) for source, records in self.inputs.items()})
        batches = []
        for source in ingest.wanted():
            offset = ingest.next_offsets[source]
            records = self.inputs[source][offset : offset + most]
            batches.append(Batch(source, records, offset + len(records), len(self.inputs[source][offset + most :])))
        entries, self.rejects, problems = ingest.step(batches, self.clock.now_s(), self._partitions)
        problems += self.clock.learn(self.now_s + self.error_s, 0)
        for entry in [*entries.values(), *([Entry(problems=problems, time_s=self.clock.now_s())] if problems else [])]:
            self.append(serialize(entry))
        return list(entries.values())

    def append(self, entry):
        for key, chunk in chunks(entry):
            self.log.append(self._record(len(self.log), key, chunk, 1))

    def run(self, shard, most=10**9):
        """Take a shard to the log's end, as the agents do, and give its events."""
        events = []
        while shard.offset < len(self.log):
            records = self.log[shard.offset : shard.offset + most]
            for observed in shard.observe(Batch(("log", 0), records, shard.offset + len(records), 0)):
                shard.decide(observed, shard._sites[observed.site].stages.score(observed))
            if output := shard.output():
                events += output.events
                self.beliefs += output.beliefs
        return events

    def _record(self, offset, key, value, kind):
        timestamp = round((self.now_s + self.error_s) * 1000)
        return SimpleNamespace(
            offset=offset, key=key, value=value, timestamp=timestamp, timestamp_type=kind, headers=[]
        )


def smouldering():
    """Ten minutes in which one of two nodes burns, each reading through the other partition than the last."""
    topics = Topics()
    ingest = topics.ingest()
    for step in range(60):
        for node, grown in (("a", max(0, step - 20)), ("b", 0)):
            values = {
                "temperature_c": 21 + 0.1 * grown + step % 2 / 10,
                "smoke_pct_m": 0.5 * grown,
                "co_ppm": 2 * grown,
            }
            topics.write({"node": node, "time": topics.now_s} | values, step % 2)
        topics.turn(ingest, takes_s=10)
    return topics
