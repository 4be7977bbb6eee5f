"""Ingest and one partition of the site log with no broker, on a clock that the test moves."""

import json
from itertools import count
from types import SimpleNamespace

from schemas.config.settings import Config
from schemas.messages.decoder import Decoder
from schemas.packing import serialize
from streams.host.ingest import Ingest
from streams.host.pieces import cut
from streams.host.reader import Batch

BEGINNING_S = 1_800_000_000.0
READINGS, COMMANDS = Config().broker.topic("readings"), Config().broker.topic("commands")


class Topics:
    def __init__(self, partitions=2, append_time=True):
        self.now_s, self.log, self._append_time, self._names = BEGINNING_S, [], append_time, count()
        self.inputs = {(READINGS, number): [] for number in range(partitions)} | {(COMMANDS, 0): []}
        self._partitions = {READINGS: partitions, COMMANDS: 1}

    def write(self, message, partition=0):
        records = self.inputs[COMMANDS if "command" in message else READINGS, partition]
        records.append(self._record(len(records), None, json.dumps(message).encode(), int(self._append_time)))

    def ingest(self, positions=None):
        """A new one, of the given input partitions or of all from their beginnings."""
        return Ingest(Decoder(Config()), positions or dict.fromkeys(self.inputs, 0), 1)

    def turn(self, ingest, most=10**9, takes_s=0.1):
        """One round, which fetches at most so many records of each partition. Gives the new entries."""
        self.now_s += takes_s
        asked, batches = ingest.wanted(), []
        for place, offset in asked.items():
            records = self.inputs[place][offset : offset + most]
            lag = len(self.inputs[place]) - offset - len(records)
            batches.append(Batch(place, records, offset + len(records), lag, lag > 0))
        entries, self.rejects = ingest.step(asked, batches, self.now_s, self.now_s, self._partitions)
        for entry in entries.values():
            for key, piece in cut(str(next(self._names)), serialize(entry)):
                self.log.append(self._record(len(self.log), key, piece, 1))
        return list(entries.values())

    def unread(self, shard, most=10**9):
        records = self.log[shard.offset : shard.offset + most]
        return Batch(("log", 0), records, shard.offset + len(records), 0, False)

    def run(self, shard, most=10**9):
        """Take a shard to the log's end, and give its events."""
        events = []
        while shard.offset < len(self.log):
            if bundle := shard.observe(self.unread(shard, most)):
                shard.await_evidence(bundle)
                events += shard.conclude([]).events
        return events

    def _record(self, offset, key, value, kind):
        timestamp = round(self.now_s * 1000)
        return SimpleNamespace(
            offset=offset, key=key, value=value, timestamp=timestamp, timestamp_type=kind, headers=[]
        )
