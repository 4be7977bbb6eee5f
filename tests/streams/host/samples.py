"""The stored sample of each internal format. `python -m tests.streams.host.samples` writes them anew.

Do that only while a format is unreleased. After that, a sample that no longer opens calls for a migration.
"""

from pathlib import Path

import msgspec

from models.detector.model import load_detector
from schemas.config.settings import Config
from schemas.packing import save
from streams.host.shard import Shard
from streams.host.snapshots import Crash, Snapshot
from streams.kafka.bundles import BeliefBundle
from tests.streams.host.model import Topics

SAMPLES = Path(__file__).with_name("stored")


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


def main():
    topics, shard = smouldering(), Shard(0, Config(), load_detector(None), Snapshot(1))
    bundle = shard.observe(topics.unread(shard))
    shard.await_evidence(bundle)
    events, beliefs, _ = shard.conclude([])
    bundle.frames = bundle.frames[:1]
    SAMPLES.mkdir(exist_ok=True)
    (SAMPLES / "snapshot").write_bytes(shard.sealed())
    (SAMPLES / "entry").write_bytes(topics.log[0].value)
    (SAMPLES / "alarm.json").write_bytes(
        msgspec.json.encode(next(e for e in events if getattr(e, "level", "") == "alarm"))
    )
    save(Crash(topics.now_s), SAMPLES / "crash")
    save(bundle, SAMPLES / "features")
    save(shard.weigh("ga-bpnn", bundle), SAMPLES / "evidence")
    save(BeliefBundle(beliefs[:1]), SAMPLES / "beliefs")


if __name__ == "__main__":
    main()
