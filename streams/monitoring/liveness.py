"""Whether the rooms are being watched. Nothing counts as working until it has shown that it does."""

import time
from collections.abc import Callable, Iterable
from typing import Literal

import msgspec

from schemas.frames import Beliefs
from streams.stages.wording import duration, some

BROKER_SILENCE_S = 6.0
WORKER_SILENCE_S = 10.0  # five signs of life
BEHIND_S = 30.0


class Problem(msgspec.Struct):
    kind: Literal["broker", "loading", "workers", "behind", "no-readings"]
    title: str
    detail: str
    partial: bool = False  # each site's own state tells whether it is watched


class Liveness:
    """`now_s` is the clock of the events, which in the demo is simulated; silence is timed on `steady_s`."""

    def __init__(self, now_s: Callable[[], float] = time.time, steady_s: Callable[[], float] = time.monotonic) -> None:
        self.now_s = now_s
        self.loaded = False
        self.steady_s = steady_s
        self._started_s = self._broker_s = steady_s()
        self._partition_s: dict[int, float] = {}
        self._sites: dict[str, tuple[int, float]] = {}  # each one's partition, and its watermark on the steady clock

    def start_over(self, partitions: Iterable[int]) -> None:
        """For a new connection, to topics that may be new too."""
        self.loaded, self._started_s = False, self.steady_s()
        self._partition_s, self._sites = {}, {}
        self.broker_answered(partitions)

    def broker_answered(self, partitions: Iterable[int]) -> None:
        self._broker_s = self.steady_s()
        for partition in partitions:
            self._partition_s.setdefault(partition, -float("inf"))

    def worker_spoke(self, partition: int, frames: Iterable[Beliefs]) -> None:
        self._partition_s[partition] = heard_s = self.steady_s()
        now_s = self.now_s()
        for beliefs in frames:
            self._sites[beliefs.site] = partition, heard_s - (now_s - beliefs.watermark_s)
            if beliefs.site_dropped:
                del self._sites[beliefs.site]

    @property
    def broker_answers(self) -> bool:
        return self.steady_s() - self._broker_s < BROKER_SILENCE_S

    def watches(self, site: str) -> bool:
        """The partition gives the sign of life: among many sites, an idle one is mentioned only every 20 s."""
        if site not in self._sites:
            return False
        (partition, judged_s), steady_s = self._sites[site], self.steady_s()
        fresh = steady_s - self._partition_s[partition] < WORKER_SILENCE_S and steady_s - judged_s < BEHIND_S
        return fresh and self.loaded and self.broker_answers

    def problem(self) -> Problem | None:
        """The first link of the chain that is broken."""
        steady_s = self.steady_s()
        if not self.broker_answers:
            detail = f"Kafka has not answered for {duration(steady_s - self._broker_s)}. New alarms cannot arrive."
            return Problem("broker", "The broker is unreachable", detail)
        stopped = [heard_s for heard_s in self._partition_s.values() if steady_s - heard_s >= WORKER_SILENCE_S]
        if not self.loaded or (stopped and steady_s - self._started_s < WORKER_SILENCE_S):
            return Problem(
                "loading", "Starting", "Reading past events and waiting for a sign of life from the workers."
            )
        unwatched = [site for site in self._sites if not self.watches(site)]
        if stopped:
            silence = f"No sign of life for {duration(steady_s - max(*stopped, self._started_s))}"
            if len(stopped) == len(self._partition_s):
                return Problem("workers", "The workers have stopped", f"{silence}. No room is being watched.")
            detail = f"{silence} on {len(stopped)} of {len(self._partition_s)} partitions.{_naming(unwatched)}"
            return Problem("workers", "A worker has stopped", detail, partial=True)
        if unwatched:
            behind_s = max(steady_s - self._sites[site][1] for site in unwatched)
            detail = f"Readings are judged {duration(behind_s)} late, and so would an alarm be.{_naming(unwatched)}"
            return Problem("behind", "The workers are behind", detail, partial=True)
        if not self._sites:
            return Problem("no-readings", "No readings", "The workers are running, but no sensor has reported.")
        return None


def _naming(sites: list[str]) -> str:
    return f" Affected: {some(sites, most=5)}." if sites else ""
