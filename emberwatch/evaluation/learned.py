"""Measuring a detector in a simulated mall that it has watched for weeks. The fires are the recorded ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emberwatch.evaluation import outcomes
from emberwatch.evaluation.outcomes import Results
from emberwatch.evaluation.playback import START_S, Played, Setup, play
from models.detector import site_wide
from models.detector.recordings import Recording, Series
from models.progress import Report, silent
from models.simulation import malls
from models.simulation.scenes import Dice
from schemas.commands import Inspect
from schemas.config.settings import Config
from schemas.config.sites import Node, Site
from schemas.events import Notice, onset_of
from schemas.frames import Frame, Request
from schemas.names import DEFAULT_SITE
from schemas.times import DAY_S
from streams.pipeline import SitePipeline

DAYS, BUSY_SHARE = 21, 0.1
_AT_ONCE = site_wide.LEAST_ROOMS - 1  # trials in more rooms would be one site-wide rise


@dataclass(frozen=True)
class Place:
    """A kind of room at a time of day."""

    name: str
    alarm_belief: float
    expected_per_100_node_years: float | None
    results: Results


@dataclass(frozen=True)
class Learned:
    rooms: int
    places: list[Place]
    habits: int  # in the last week, as are the following
    first_day_onsets: dict[str, int]  # by level
    onsets: dict[str, int]


def evaluate_learned(
    fires: Sequence[Recording],
    one_offs: Sequence[Recording],
    setup: Setup,
    rooms: int,
    seed: int,
    report: Report = silent,
) -> Learned:
    """Each trial starts from the same learned state, and `one_offs` happen in the still rooms."""
    dice, names = Dice((seed, 100)), [*map(str, range(rooms))]
    listed = {f"{room} own": Node(room=room, interval_s=malls.CALM_EVERY_S) for room in names}
    config = Config(detection=setup.detection, sites={DEFAULT_SITE: Site(nodes=listed)})
    hours, busy = malls.OpeningHours.drawn(dice), max(round(BUSY_SHARE * rooms), 1)
    happened = [malls.happenings(malls.any_habits(dice) * (k < busy), hours, DAYS, dice) for k in range(rooms)]
    nodes = [Series("own", *malls.readings(each, DAYS, dice)) for each in happened]
    report("Watching a simulated mall", 0, 5)
    pipeline = SitePipeline(DEFAULT_SITE, config, setup.detector)
    watched = play(pipeline, nodes, names, np.full(rooms, START_S))
    stored = pipeline.stored()

    def trial(recording: Recording, among: list[str], at_s: float) -> list[Played]:
        shift_s, played, size = at_s - (recording.ignition_s if recording.is_fire else 0), [], min(len(among), _AT_ONCE)
        for first in range(0, len(recording.nodes), size):
            some, resumed = (
                recording.nodes[first : first + size],
                SitePipeline(DEFAULT_SITE, config, setup.detector, stored),
            )
            chosen = dice.random.choice(among, len(some), replace=False).tolist()
            played += play(resumed, some, chosen, np.full(len(some), shift_s // 1))
        return played

    places: list[Place] = []
    times_s = {"closed": (hours.midday_s + DAY_S / 2) % DAY_S, "open": hours.midday_s}
    for kind, group, nuisances in (("still", names[busy:], one_offs), ("busy", names[:busy], ())):
        # An alarm that nobody has closed would pass for the trial's own.
        among = [room for room in group if room not in pipeline.decision.state.ledger.open]
        for when, of_day_s in times_s.items() if among else ():
            report("Watching a simulated mall", len(places) + 1, 5)
            at_s = START_S + (DAYS + 1) * DAY_S + of_day_s
            results = Results(
                [outcomes.of_fire(fire, trial(fire, among, at_s)) for fire in fires],
                [outcomes.of_quiet(quiet, trial(quiet, among, at_s)) for quiet in nuisances],
            )
            asked = Frame(
                DEFAULT_SITE, requests=[Request(at_s, Inspect(by="evaluation", room=among[0]))], watermark_s=at_s
            )
            said, _ = SitePipeline(DEFAULT_SITE, config, setup.detector, stored).step(asked)
            (told,) = (event.details["sensitivity"] for event in said if isinstance(event, Notice) and event.command)
            expected = told["expected_false_alarms_per_100_node_years"]
            places.append(Place(f"{kind} room, {when}", told["alarm_belief"], expected, results))
    report("Watching a simulated mall", 5, 5)
    last_week_s = (DAYS - 7) * DAY_S
    last_week = [node.take(node.time_s >= last_week_s) for node in nodes[:busy]]
    habits = sum(at_s >= last_week_s for each in happened for at_s, _ in each)
    return Learned(rooms, places, habits, _onsets(setup.play(last_week), last_week_s), _onsets(watched, last_week_s))


def _onsets(played: Sequence[Played], since_s: float) -> dict[str, int]:
    levels = [onset_of(event) for node in played for time_s, event in node.events if time_s >= since_s]
    return {"warning": levels.count("warning"), "alarm": levels.count("alarm")}
