"""An evaluation as titled tables, for the terminal and the HTML report alike."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import stats

from emberwatch.evaluation import outcomes
from emberwatch.evaluation.detector import SIMULATED, Evaluation
from emberwatch.evaluation.learned import DAYS, Learned
from emberwatch.evaluation.outcomes import CONVENTIONAL, MULTI_SENSOR, FireOutcome, QuietOutcome, Results
from emberwatch.reports.output import aligned
from emberwatch.reports.page import Table
from models.detector import levels
from models.detector.recordings import QUIET_KINDS, REAL_ALARMS
from models.evidence.dempster import NO_FIRE
from schemas.names import printable
from schemas.times import DAY_S, YEAR_S

_REFERENCES = {
    name: name.removesuffix("_alarm").replace("_", "-") for name in (CONVENTIONAL, MULTI_SENSOR, *REAL_ALARMS)
}
_WEEK_S = 7 * DAY_S
_BELIEF_EDGES = (
    0,
    0.05,
    levels.EAGER_WARNING_BELIEF,
    levels.WARNING_BELIEF,
    levels.EAGER_ALARM_BELIEF,
    levels.ALARM_BELIEF,
    1,
)
_BRIEF_NOTE = (
    "Times sooner than the conventional rule on the same input; fires missed that it finds; "
    "then false alarms where the floor gives none."
)


def tables(evaluation: Evaluation) -> list[Table]:
    """The summary first. A table with nothing to show is left out."""
    results = evaluation.results
    every = [
        _summary(results.fires),
        _false_alarms(results.quiet),
        *(_learned(evaluation.learned) if evaluation.learned else ()),
        _fires(results.fires),
        _quiet_recordings(evaluation.by_profile),
        _nuisances(results.quiet, evaluation.unseen_kinds.quiet),
        _set_ups("Profiles", "profile", evaluation.by_profile),
        _set_ups("Other epsilons", "setting", evaluation.by_epsilon),
        _set_ups("Other sensors", "the recordings with", evaluation.by_sensor),
        _models(evaluation),
        _calibration(evaluation),
        Table("Left out", "", [["file", "because"], *map(list, evaluation.left_out.items())]),
    ]
    return [table for table in every if len(table.rows) > 1]


def as_text(evaluation: Evaluation) -> Iterator[str]:
    yield evaluation.description + "\n"
    for table in tables(evaluation):
        yield f"{table.title}. {table.note}".strip()
        yield from aligned([[printable(cell) for cell in row] for row in table.rows])


def _summary(fires: Sequence[FireOutcome]) -> Table:
    head = ["folder", "fires", "missed", "before ignition", "nodes behind", "kind wrong", "warning lead s"]
    rows = [[*head, *_REFERENCES.values()]]
    for folder, own in _by_folder(fires).items():
        alarmed = [fire for fire in own if np.isfinite(fire.alarm_s)]
        counts = (
            len(own),
            len(own) - len(alarmed),
            sum(fire.alarm_s <= 0 for fire in own),
            sum(fire.nodes_behind for fire in own),
            sum(not fire.kind_is_right for fire in alarmed),
        )
        lead_s = np.median([fire.alarm_s - fire.warning_s for fire in alarmed]) if alarmed else np.inf
        rows.append(
            [folder, *map(str, counts), _seconds(lead_s), *(_gain(own, name, interval=True) for name in _REFERENCES)]
        )
    note = (
        "How many times sooner than each reference: the geometric mean over fires, with a 95% bootstrap interval. "
        "A node is behind when it alarms over 10 s after the conventional rule. The lead is the median. "
        "Pan fires stay out of every mean."
    )
    return Table("Fires on the first day", note, rows)


def _false_alarms(quiet: Sequence[QuietOutcome]) -> Table:
    rows = [["source", "amount", "warnings", "alarms", "95% bound on alarms", "conventional", "multi-sensor"]]
    for kind, source in (
        ("ambient", "ambient recordings"),
        ("nuisance", "recorded nuisances"),
        (SIMULATED, "simulated nuisances"),
    ):
        own = [outcome for outcome in quiet if outcome.kind == kind]
        nodes, watched_s = _total(own, "nodes"), sum(outcome.watched_s for outcome in own)
        if not watched_s:
            continue
        if kind == "ambient":
            alarms = _total(own, "alarms")
            bound = stats.gamma.ppf(0.95, alarms + 1) / watched_s * YEAR_S
            cells = [
                f"{watched_s / _WEEK_S:.3g} node-weeks",
                str(_total(own, "warnings")),
                str(alarms),
                f"{bound:,.1f} a node-year",
            ]
        else:
            alarms = _total(own, "alarmed_nodes")
            bound = stats.beta.ppf(0.95, alarms + 1, nodes - alarms) if alarms < nodes else 1
            by_models = f"{alarms} ({_total(own, 'above_floor_nodes')} by the models alone)"
            cells = [f"{nodes} cases", str(_total(own, "warned_nodes")), by_models, f"{bound:.2%}"]
        rows.append([source, *cells, str(_total(own, "conventional_nodes")), str(_total(own, "multi_sensor_nodes"))])
    return Table(
        "No fire", "Warnings include those that became alarms. The rules' columns count nodes that alarmed.", rows
    )


def _learned(learned: Learned) -> Iterator[Table]:
    folders = _by_folder(learned.places[0].results.fires)
    rows = [
        ["place", "alarm belief", *folders, "missed", "nodes behind", "before ignition", "one-offs alarmed", "expected"]
    ]
    for place in learned.places:
        results, rate = place.results, place.expected_per_100_node_years
        alarmed, cases = (_total(results.quiet, count) for count in ("above_floor_nodes", "nodes"))
        cells = [*_brief(results)[: len(folders) + 3], f"{alarmed} of {cases}" if cases else "-"]
        rows.append([place.name, f"{place.alarm_belief:g}", *cells, "-" if rate is None else f"{rate:g}"])
    yield Table(
        f"After {DAYS} days in a simulated mall of {learned.rooms} rooms",
        "Its habits, hours and one-off nuisances are simulated; the fires are recorded. Times sooner than "
        "the conventional rule, and the false alarms in 100 node-years that the room expects.",
        rows,
    )
    onsets = {"with no past": learned.first_day_onsets, "learned": learned.onsets}
    rows = [["rooms", "warnings", "alarms"], *([name, *map(str, each.values())] for name, each in onsets.items())]
    yield Table("Habits in that mall's last week", f"Of {learned.habits} simulated events.", rows)


def _fires(fires: Sequence[FireOutcome]) -> Table:
    rows = [["file", "kind", "warning", "alarm", "gained", *_REFERENCES.values(), "kind right"]]
    for fire in sorted(fires, key=lambda fire: fire.file):
        others_s = [fire.others_s.get(name, np.inf) for name in _REFERENCES]
        times_s = fire.warning_s, fire.alarm_s, others_s[0] - fire.alarm_s, *others_s
        rows.append([fire.file, fire.kind, *map(_seconds, times_s), "yes" if fire.kind_is_right else "no"])
    return Table("Each fire", "Seconds from ignition, and those gained on the conventional rule.", rows)


def _quiet_recordings(by_profile: dict[str, Results]) -> Table:
    rows = [["file", *by_profile]]
    for each in sorted(zip(*(results.quiet for results in by_profile.values()), strict=True), key=lambda e: e[0].name):
        if each[0].kind != SIMULATED:
            rows.append([each[0].name, *(f"{outcome.warnings} / {outcome.alarms}" for outcome in each)])
    return Table("Each recording without a fire", "Warnings / alarms under each profile.", rows)


def _nuisances(quiet: Sequence[QuietOutcome], unseen: Sequence[QuietOutcome]) -> Table:
    counts = {
        "cases": "nodes",
        "warned": "warned_nodes",
        "alarmed": "alarmed_nodes",
        "conventional": "conventional_nodes",
    }
    rows = [["kind", *counts, "models alone", *(["if unseen"] if unseen else [])]]
    for name in dict.fromkeys(outcome.name for outcome in quiet if outcome.kind == SIMULATED):
        seen, stranger = ([o for o in part if (o.name, o.kind) == (name, SIMULATED)] for part in (quiet, unseen))
        cells = [_total(seen, count) for count in (*counts.values(), "above_floor_nodes")]
        rows.append([name, *map(str, cells + ([_total(stranger, "above_floor_nodes")] if unseen else []))])
    note = "The models alone alarm where the floor does not."
    if unseen:
        note += " Unseen: the same, trained without that kind."
    return Table("Simulated nuisances", note, rows)


def _set_ups(title: str, subject: str, set_ups: dict[str, Results]) -> Table:
    rows = [[subject, *_head(set_ups)], *([name, *_brief(results)] for name, results in set_ups.items())]
    return Table(title, _BRIEF_NOTE, rows)


def _models(evaluation: Evaluation) -> Table:
    rows = [["model", "MSE", "RMSE", "MAE", *_head({name: pair[0] for name, pair in evaluation.by_model.items()})]]
    for name, (results, predictions) in evaluation.by_model.items():
        rows.append([name, *(f"{error:.4f}" for error in predictions.errors()), *_brief(results)])
    return Table(
        "Models", "Errors are of the three outputs on held-out rows, where fire and no fire weigh the same.", rows
    )


def _calibration(evaluation: Evaluation) -> Table:
    outputs, labels, weights = evaluation.beliefs.gathered()
    beliefs, rows = 1 - outputs[:, NO_FIRE], [["belief", "rows", "mean belief", "were fire"]]
    bins = np.digitize(beliefs, _BELIEF_EDGES[1:-1])
    for place in np.unique(bins):
        own = bins == place
        means = (np.average(column[own], weights=weights[own]) for column in (beliefs, labels != NO_FIRE))
        span = f"{_BELIEF_EDGES[place]} to {_BELIEF_EDGES[place + 1]}"
        rows.append([span, str(own.sum()), *(f"{mean:.3f}" for mean in means)])
    return Table("Calibration", "Fire and no fire weigh the same here; in service, fire is far rarer.", rows)


def _head(set_ups: dict[str, Results]) -> list[str]:
    """The head of `_brief`'s cells."""
    results = next(iter(set_ups.values()), Results())
    simulated = ["simulated warned", "simulated alarms"] * any(outcome.kind == SIMULATED for outcome in results.quiet)
    return [*_by_folder(results.fires), "missed", "nodes behind", "before ignition", *QUIET_KINDS, *simulated]


def _brief(results: Results) -> list[str]:
    fires, simulated = results.fires, [outcome for outcome in results.quiet if outcome.kind == SIMULATED]
    counts = (
        sum(np.isinf(fire.alarm_s) and np.isfinite(fire.others_s[CONVENTIONAL]) for fire in fires),
        sum(fire.nodes_behind for fire in fires),
        sum(fire.alarm_s <= 0 for fire in fires),
        *(_total([o for o in results.quiet if o.kind == kind], "above_floor_nodes") for kind in QUIET_KINDS),
    )
    shares = [
        f"{_total(simulated, count) / _total(simulated, 'nodes'):.2%}"
        for count in ("warned_nodes", "above_floor_nodes")
        if simulated
    ]
    return [*(_gain(own, CONVENTIONAL) for own in _by_folder(fires).values()), *map(str, counts), *shares]


def _by_folder(fires: Sequence[FireOutcome]) -> dict[str, list[FireOutcome]]:
    return {
        folder: [fire for fire in fires if fire.folder == folder] for folder in sorted({fire.folder for fire in fires})
    }


def _total(quiet: Sequence[QuietOutcome], count: str) -> int:
    return sum(getattr(outcome, count) for outcome in quiet)


def _gain(fires: Sequence[FireOutcome], reference: str, interval: bool = False) -> str:
    logs = np.log(outcomes.gains(fires, reference))
    if not len(logs):
        return "-"
    if not interval or len(logs) < 3:
        return f"{np.exp(logs.mean()):.2f}x"
    resampled = np.random.default_rng(0).choice(logs, (4000, len(logs))).mean(axis=1)
    low, high = np.exp(np.quantile(resampled, [0.025, 0.975]))
    return f"{np.exp(logs.mean()):.2f}x ({low:.1f}-{high:.1f})"


def _seconds(time_s: float) -> str:
    return f"{time_s:.0f}" if np.isfinite(time_s) else "-"
