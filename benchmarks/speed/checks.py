"""A contender's figures count only if it has done the job."""

from collections.abc import Collection
from datetime import datetime

from benchmarks.speed.estate import INTERVAL_S, Estate

Alarms = dict[str, datetime]  # the time of each node's first


class BenchmarkError(Exception):
    pass


def check_fires(name: str, estate: Estate, alarmed: Collection[str]) -> None:
    if missed := estate.burning - set(alarmed):
        raise BenchmarkError(f"{name} has missed the fires at {', '.join(sorted(missed))}")


def check_same_alarms(name: str, expected: Alarms, found: Alarms) -> None:
    """Rounding, which differs with the size of a batch, may move an alarm by one reading."""
    for node in expected.keys() | found.keys():
        in_both = node in expected and node in found
        if not in_both or abs(expected[node] - found[node]).total_seconds() > 1.5 * INTERVAL_S:
            raise BenchmarkError(f"{name} and the worker differ about the alarm at {node}")
