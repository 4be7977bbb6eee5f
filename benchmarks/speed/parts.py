"""The benchmark's parts. Each prints its table and gives its figures for the last line."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from benchmarks.speed.checks import check_fires, check_same_alarms
from benchmarks.speed.estate import INTERVAL_S, LEAST_ROUNDS, WARM_UP_ROUNDS, Estate
from benchmarks.speed.forms import LISTS, PRESETS, SINGLE, Form
from benchmarks.speed.table import Table
from benchmarks.speed.trial import WORKER, Cost, Trial, Venue, start_trial
from streams.kafka.topics import BELIEFS, LOG, STATE

Figures = dict[str, Any]
SITES, CALLS_PER_S, CALLS_PER_QUARTER = 20, 20, 20
LONE_CALLS_PER_S = 0.8  # few enough for most to find the worker making its sparse rounds
MOST_ENVELOPE_ROUNDS = 40  # a backlog is built in memory, and an envelope takes a kilobyte
COST_HEADINGS = ("Readings", "Per CPU second", "Per wall second", "CPU µs each", "Broker µs each", "Peak MB")

OURS, BARE = "Emberwatch worker", "Bare aiokafka loop"
QUIX_COMPILED, QUIX_NUMPY = "Quix, a message at a time, compiled scoring", "Quix, a message at a time, numpy scoring"
QUIX_SINK = "Quix, batching sink"
CONTENDERS = {
    OURS: WORKER,
    BARE: ("benchmarks.speed.peers.bare",),
    QUIX_COMPILED: ("benchmarks.speed.peers.quix", "compiled"),
    QUIX_NUMPY: ("benchmarks.speed.peers.quix", "numpy"),
    QUIX_SINK: ("benchmarks.speed.peers.quix", "sink"),
}


@dataclass
class Bench:
    venue: Venue
    tls_venue: Venue | None
    nodes: int
    rounds: int
    live_s: float
    soak_s: float
    began_s: float = field(default_factory=time.time)

    async def warm_broker(self) -> None:
        """Java compiles what it runs often, which would otherwise slow the first contender."""
        await self._drain(LEAST_ROUNDS)

    async def peers(self) -> Figures:
        table = Table(f"A backlog from {self.nodes:,} nodes", *COST_HEADINGS, "Worker's lead, CPU", "Lead, wall")
        costs, first_alarms = {}, {}
        for name, command in CONTENDERS.items():
            cost, trial = await self._drain(LEAST_ROUNDS if name == QUIX_NUMPY else self.rounds, command=command)
            costs[name], first_alarms = cost, first_alarms or trial.fires
            check_same_alarms(name, first_alarms, trial.fires)
            ours = costs[OURS]
            leads = ours.per_cpu_s / cost.per_cpu_s, ours.per_wall_s / cost.per_wall_s
            table.row(name, *_cells(cost, trial), *(f"{lead:.2f}" for lead in leads))
        quix = max(costs[QUIX_COMPILED], costs[QUIX_NUMPY], key=lambda cost: cost.per_cpu_s)
        peers = {"quix": quix, "quix_numpy": costs[QUIX_NUMPY], "quix_sink": costs[QUIX_SINK], "bare_loop": costs[BARE]}
        return {
            **{f"vs_{name}": round(ours.per_cpu_s / cost.per_cpu_s, 2) for name, cost in peers.items()},
            "per_cpu_s": round(ours.per_cpu_s),
            "wall": {f"vs_{name}": round(ours.per_wall_s / cost.per_wall_s, 2) for name, cost in peers.items()},
        }

    async def forms(self) -> Figures:
        table, rates = Table("The worker's input", *COST_HEADINGS, "Against plain"), {}
        inputs = [("Single plain readings", "plain", SINGLE, self.venue), ("Lists of 100", "lists", LISTS, self.venue)]
        inputs += [("Single readings over TLS", "tls", SINGLE, self.tls_venue)] if self.tls_venue else []
        inputs += [(name, str(form.preset), form, self.venue) for name, form in PRESETS.items()]
        for name, key, form, venue in inputs:  # backlogs of one length, or the ratios would not be fair
            cost, trial = await self._drain(min(self.rounds, MOST_ENVELOPE_ROUNDS), form=form, venue=venue)
            rates[key] = cost.per_cpu_s
            table.row(name, *_cells(cost, trial), f"{rates[key] / rates['plain']:.2f}")
        plain = rates.pop("plain")
        return {
            **{f"{key}_per_cpu_s": round(rate) for key, rate in rates.items()},
            "vs_plain": {key: round(rate / plain, 2) for key, rate in rates.items()},
        }

    async def live(self) -> Figures:
        table = Table("Live traffic", "Seconds", "CPU, % of a core", "Alarms", "Median ms", "p99 ms", "Longest ms")
        mall = partial(Estate, 200 * INTERVAL_S, 1, burning=False)
        loads = {  # each with its call points a second
            "Idle": (Estate(SITES, SITES, burning=False), CALLS_PER_S),
            f"{self.nodes:,} readings a second": (Estate(self.nodes, SITES, 1, burning=False), CALLS_PER_S),
            "200 readings a second, one mall": (mall(), 0),
            "The same, with a tenth of it at 33 °C": (mall().warm_a_tenth(), 0),
            "The same, with an alarm now and then": (mall(), LONE_CALLS_PER_S),
        }
        results = []
        for name, (estate, calls_per_s) in loads.items():
            async with self._warm(estate, self.venue, WORKER, SINGLE, rounds_to_come=0) as trial:
                estate.set_clock(time.time())
                await trial.play(estate, 3)  # a new site's rows are held back for its first two seconds
                cost, delays_s = await trial.play(estate, self.live_s, round(self.live_s * calls_per_s))
            table.row(name, f"{cost.wall_s:.0f}", f"{_busy_pct(cost):.1f}", *_delay_cells(delays_s))
            results.append((cost, delays_s))
        (_, idle_s), (_, loaded_s), (calm, _), (warm, _), (_, lone_s) = results
        delays = {"p99_ms": _p99_ms(loaded_s), "idle_p99_ms": _p99_ms(idle_s), "one_mall_p99_ms": _p99_ms(lone_s)}
        return {**delays, "one_mall_cpu_pct": _busy_pct(calm), "warm_mall_cpu_pct": _busy_pct(warm)}

    async def scale(self) -> Figures:
        small, _ = await self._drain(self.rounds)
        estate = Estate(10 * self.nodes, SITES)
        table = Table(f"{estate.nodes:,} nodes", "Seconds", "CPU µs each", "CPU, % of a core", "Longest ms", "Peak MB")
        async with self._warm(estate, self.venue, WORKER, SINGLE, LEAST_ROUNDS) as trial:

            def report(name: str, cost: Cost, longest_ms: object) -> float:
                peak_mb, trial.peak_mb = trial.peak_mb, 0
                cells = f"{cost.wall_s:.0f}", f"{1e6 / cost.per_cpu_s:.1f}", f"{_busy_pct(cost):.0f}", longest_ms
                table.row(name, *cells, f"{peak_mb:.0f}")
                return round(peak_mb)

            large = await trial.pour(estate, LEAST_ROUNDS)
            check_fires(OURS, estate, trial.fires)
            peaks_mb = [report(f"Backlog of {large.readings:,}", large, "")]
            estate.set_clock(time.time())
            for quarter in range(1, 5):
                cost, delays_s = await trial.play(estate, self.soak_s / 4, CALLS_PER_QUARTER)
                peaks_mb.append(report(f"Live, quarter {quarter} of the soak", cost, round(max(delays_s) * 1000)))
            disk = _disk(estate, trial) if self.venue.broker_pid else {}
        estate = Estate(10 * self.nodes, 1)
        async with self._warm(estate, self.venue, WORKER, SINGLE, rounds_to_come=0) as trial:
            estate.set_clock(time.time())
            await trial.play(estate, self.soak_s / 2, CALLS_PER_QUARTER)  # alarms bring a checkpoint forward
        Table(f"{estate.nodes:,} nodes in one site", "Peak MB").row("A backlog, then live", f"{trial.peak_mb:.0f}")
        return {
            "tenfold_nodes_cost": round(small.per_cpu_s / large.per_cpu_s, 2),
            "tenfold_nodes_peak_mb": peaks_mb,
            "one_site_peak_mb": round(trial.peak_mb),
            **disk,
        }

    async def workers(self) -> Figures:
        table, costs = Table(f"Sharing a backlog from {self.nodes:,} nodes", *COST_HEADINGS), []
        for count, name in enumerate(("One worker", "Two workers"), 1):
            cost, trial = await self._drain(self.rounds, count=count)
            table.row(name, *_cells(cost, trial))
            costs.append(cost)
        one, two = costs
        ratios = {"cpu": two.per_cpu_s / one.per_cpu_s, "wall": two.per_wall_s / one.per_wall_s}
        return {"two_workers_vs_one": {name: round(ratio, 2) for name, ratio in ratios.items()}}

    async def _drain(
        self,
        rounds: int,
        command: Iterable[str] = WORKER,
        form: Form = SINGLE,
        venue: Venue | None = None,
        count: int = 1,
    ) -> tuple[Cost, Trial]:
        estate = Estate(self.nodes, SITES)
        async with self._warm(estate, venue or self.venue, command, form, self.rounds, count) as trial:
            cost = await trial.pour(estate, rounds)
        check_fires(" ".join(command), estate, trial.fires)
        return cost, trial

    @asynccontextmanager
    async def _warm(
        self, estate: Estate, venue: Venue, command: Iterable[str], form: Form, rounds_to_come: int, count: int = 1
    ) -> AsyncIterator[Trial]:
        """A contender that has started, compiled its kernels and met every node. A backlog is stamped in the past."""
        estate.set_clock(self.began_s - (WARM_UP_ROUNDS + rounds_to_come) * estate.interval_s)
        async with start_trial(venue, command, form, count) as trial:
            await trial.pour(estate, WARM_UP_ROUNDS)
            yield trial


def _disk(estate: Estate, trial: Trial) -> Figures:
    """Checkpoints stand apart: old ones are deleted, so they grow with the nodes and not with the readings."""
    table = Table(f"Kafka's disk, {estate.nodes:,} nodes", "Bytes a reading")
    each = {topic: trial.stored_bytes(topic) / estate.taken for topic in ("readings", LOG, BELIEFS, STATE, "*")}
    own = each.pop("*") - each["readings"] - each[STATE]
    for name, size in {**each, "Our own, without checkpoints": own}.items():
        table.row(name, round(size))
    return {"own_bytes_per_reading": round(own)}


def _cells(cost: Cost, trial: Trial) -> list[str]:
    rates = [f"{number:,.0f}" for number in (cost.readings, cost.per_cpu_s, cost.per_wall_s)]
    each = [f"{cpu_s / cost.readings * 1e6:.1f}" if cpu_s else "" for cpu_s in (cost.cpu_s, cost.broker_cpu_s)]
    return [*rates, *each, f"{trial.peak_mb:.0f}"]


def _delay_cells(delays_s: list[float]) -> list[object]:
    if not delays_s:
        return [0, "", "", ""]
    return [len(delays_s), round(np.median(delays_s) * 1000), _p99_ms(delays_s), round(max(delays_s) * 1000)]


def _p99_ms(delays_s: list[float]) -> int:
    return round(np.quantile(delays_s, 0.99, method="higher") * 1000)


def _busy_pct(cost: Cost) -> float:
    return round(100 * cost.cpu_s / cost.wall_s, 1)
