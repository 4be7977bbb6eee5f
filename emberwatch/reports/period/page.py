"""The period report's figures as a page."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from emberwatch.reports.page import Bars, Clock, Table, render, table
from emberwatch.reports.period.figures import Count, Period
from emberwatch.reports.period.shadow import Comparison
from schemas.risk import GRADE_NAMES
from streams.stages.wording import duration

MOST_ROWS = 100  # of a table that grows with the site; --json has all


def period_page(periods: Iterable[Period]) -> str:
    return render("period", sites=[_content(period) for period in periods])


def _content(period: Period) -> dict[str, Any]:
    clock = Clock(period.time_zone)
    grades = {str(grade.date): grade.grade or 0 for grade in period.grades}
    by_day = [grades.get(day.name, 0) for day in period.by_day]
    stacks = {"other": [it * (it < 4) for it in by_day], "alarm": [it * (it >= 4) for it in by_day]}
    days = [day.name[5:] for day in period.by_day]
    return {
        "period": period,
        "figures": _headline(period),
        "bars": [
            _bars("Alarms (red) and warnings by day", days, period.by_day),
            _bars("The same by hour of the day", [hour.name for hour in period.by_hour], period.by_hour),
            Bars("Daily risk grade", days, stacks, top=5),
        ],
        "first": [
            *([_comparison(period.conventional, clock)] if period.conventional else []),
            _false_alarms(period),
        ],
        "counts": [
            _counts("By verdict", "verdict", period.by_verdict),
            _counts("By cause", "cause", period.by_cause[:MOST_ROWS]),
            _counts("Worst rooms", "room", period.worst_rooms),
            _counts("Worst nodes", "node", period.worst_nodes),
        ],
        "tables": [
            *_faults(period, clock),
            *_outages(period, clock),
            _availability(period),
            *([_overdue(period, clock)] if _had_staff(period) else []),
            _grades(period),
        ],
    }


def _headline(period: Period) -> list[tuple[str, str, str]]:
    false, response = period.false_alarms, period.response
    answered = f"median; longest {_time(response.longest_s)}, {response.unanswered} of {response.calls} unanswered"
    # Nobody judges a replay's alarms, so the lower rate alone would always read 0.
    rates = " to ".join(dict.fromkeys(map(_rate, (false.rate, false.rate_with_unjudged))))
    figures = [
        ("Alarms", f"{period.alarms:,}", f"{false.count:,} false, {false.unjudged:,} with no verdict"),
        ("Warnings", f"{period.warnings:,}", f"{period.in_maintenance:,} more of either in maintenance"),
        ("False alarms", rates, f"in 100 detector-years; budget {false.budget:g}"),
        ("Availability", _share(period.heard_share), f"of {period.nodes:,} nodes and the service"),
    ]
    if _had_staff(period):
        tests = f"never tested: {period.never_tested:,}; tests made: {period.walk_tests:,}"
        figures += [
            ("Time to acknowledge", _time(response.median_s), answered if response.calls else "no alarm called"),
            ("Overdue walk tests", f"{len(period.overdue_tests):,}", f"nodes; {tests}"),
        ]
    return figures


def _had_staff(period: Period) -> bool:
    """False for a replay of readings alone, in which nobody could answer an alarm or test a node."""
    return not period.conventional or period.response.median_s is not None or period.walk_tests > 0


def _bars(title: str, labels: list[str], counts: list[Count]) -> Bars:
    return Bars(title, labels, {"alarm": [it.alarms for it in counts], "warning": [it.warnings for it in counts]})


def _counts(title: str, what: str, counts: list[Count]) -> Table:
    return table(title, "", f"{what} | alarms | warnings", ((it.name, it.alarms, it.warnings) for it in counts))


def _false_alarms(period: Period) -> Table:
    false = period.false_alarms
    note = (
        f"In {_amount(period.detector_years)} detector-years, where the budget allows "
        f"{_amount(false.budget * period.detector_years / 100)}. A short period proves little: see the upper bound."
    )
    rows = [
        ("Closed as a nuisance", false.count, _rate(false.rate)),
        ("With those that have no verdict", false.count + false.unjudged, _rate(false.rate_with_unjudged)),
        ("The latter's upper 95% bound", None, _rate(false.rate_at_most)),
        ("Budget", None, f"{false.budget:g}"),
    ]
    return table("False alarms", note, " | alarms | in 100 detector-years", rows)


def _comparison(rule: Comparison, clock: Clock) -> Table:
    note = (
        f"Alarms of a conventional smoke and heat rule, given the same checked readings: {rule.alarms:,}. Of both: "
        f"{rule.both:,}. Of the rule alone: {rule.only_conventional:,}. Of Emberwatch alone: {rule.only_ours:,}."
    )
    rows = [
        (
            pair.room,
            clock(pair.ours) or "no alarm",
            clock(pair.conventional) or "no alarm",
            f"{(pair.conventional - pair.ours).total_seconds():.0f} s" if pair.ours and pair.conventional else "",
        )
        for pair in rule.pairs
    ]
    return _cut(table("Beside a conventional detector", note, "room | Emberwatch | conventional | sooner by", rows))


def _faults(period: Period, clock: Clock) -> list[Table]:
    kinds = [(it.kind, it.count, it.standing, _time(it.median_s), _time(it.longest_s)) for it in period.faults]
    longest = [
        (clock(it.raised), _time(it.stood_s) + ", still standing" * it.standing, it.reason)
        for it in period.longest_faults
    ]
    tables = [table("Faults", "", "kind | faults | still standing | stood, median | longest", kinds)]
    return tables + [table("Longest faults", "", "raised | stood | what", longest)] * bool(longest)


def _outages(period: Period, clock: Clock) -> list[Table]:
    rows = [(clock(it.began), _time(it.lasted_s)) for it in period.outages]
    note = "Readings were judged late or lost. The availability of the whole counts these, and a node's own does not."
    return [_cut(table("Outages of the service", note, "began | lasted", rows))] if rows else []


def _availability(period: Period) -> Table:
    flawed = [it for it in period.availability if it.faultless_share < 1]
    rows = [(it.node, it.room, _share(it.heard_share), _share(it.faultless_share)) for it in flawed]
    cut = _cut(table("Availability", "The worst first.", "node | room | heard | without any fault", rows))
    if sound := period.nodes - len(flawed):
        cut.rows.append([f"{sound:,} {'other ' * bool(flawed)}nodes", "", _share(1), _share(1)])
    return cut


def _overdue(period: Period, clock: Clock) -> Table:
    rows = []
    for room, group in groupby(sorted(period.overdue_tests, key=lambda it: it.room), lambda it: it.room):
        nodes = list(group)
        passed = [it.last_passed for it in nodes if it.last_passed]
        last = clock(min(passed), "%Y-%m-%d") if len(passed) == len(nodes) else "never tested"
        rows.append((room, ", ".join(it.node for it in nodes), last))
    note = f"Nodes that have gone {period.walk_test_every_days:g} days without passing a test."
    return _cut(table("Overdue walk tests", note, "room | nodes | last passed", rows), 20)


def _grades(period: Period) -> Table:
    rows = [
        (it.date, f"{it.grade} {GRADE_NAMES[it.grade]}" if it.grade else "none", it.model_grade, it.rules_grade, first)
        for it in period.grades
        for first in [it.concerns[0].action if it.concerns else ""]
    ]
    note = "The worse of a model's grade and that of stated rules. The rules are judgement, not learned."
    return table("Daily grades", note, "day | grade | model | rules | to do first", rows)


def _cut(whole: Table, most: int = MOST_ROWS) -> Table:
    if (more := len(whole.rows) - 1 - most) <= 0:
        return whole
    return Table(whole.title, f"{whole.note} {more:,} more rows are in the JSON.", whole.rows[: most + 1])


def _time(seconds: float | None) -> str:
    return "none" if seconds is None else duration(seconds)


def _amount(amount: float) -> str:
    return "under 0.01" if amount < 0.01 else f"{amount:,.2f}"


def _rate(rate: float | None) -> str:
    return "none" if rate is None else f"{rate:,.{int(0 < rate < 100)}f}"


def _share(share: float | None) -> str:
    """Never 100% for less."""
    return "none" if share is None else f"{int(share * 10_000 + 1e-6) / 100:g}%"
