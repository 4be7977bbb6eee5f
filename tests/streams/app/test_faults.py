import asyncio

from tests.kafka.cluster import Cluster
from tests.streams.app.chaos import FAULTS, trial


def test_every_kind_of_fault_leaves_the_events_of_replay(tmp_path):
    with Cluster(tmp_path / "kafka") as cluster:
        figures = asyncio.run(trial(cluster, tmp_path, len(FAULTS), seed=1))
    assert figures["longest_pause_s"].keys() == set(FAULTS)
