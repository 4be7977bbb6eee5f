import datetime as dt
import json

import msgspec
import pytest

from emberwatch.reports.history import History
from emberwatch.reports.period.figures import period
from emberwatch.reports.period.page import period_page
from emberwatch.reports.period.shadow import compare
from schemas.events import Fault, IncidentEvent, Notice, instant
from schemas.times import YEAR_S
from schemas.walk_tests import NodeResult, WalkTest
from tests.schemas.inputs import BERLIN, configured
from tests.streams.stages.story import FIRE, START, Story, in_order, series

HOUR, DAY = 3600, 86_400
MIDNIGHT = START - 9 * HOUR  # 1 January 2027 begins in Berlin
JANUARY = dt.date(2027, 1, 1), dt.date(2027, 1, 10)


def incident(name, room, *changes):
    """Each change is its seconds after midnight, its name, and the fields that differ from the one before."""
    fields = {"incident": name, "origin_incident": name, "site": "default", "room": room, "node": f"{room}-1"}
    fields |= {"level": "alarm", "fire": "unknown", "reason": "", "nodes": [], "raised": instant(MIDNIGHT)}
    for seconds, change, news in changes:
        fields |= {"by": None, "onset": None} | news
        yield IncidentEvent(id=f"{name}{seconds}", change=change, time=instant(MIDNIGHT + seconds), **fields)


def fault(name, kind, nodes, *times_s):
    for change, seconds in zip(("raised", "cleared"), times_s, strict=False):
        time = instant(MIDNIGHT + seconds)
        yield Fault(
            id=name + change, fault=name, change=change, kind=kind, site="default", time=time, reason="", nodes=nodes
        )


def report(*events, nodes="ab", since_s=MIDNIGHT - DAY):
    history = History("default")
    history.add(events, MIDNIGHT + 20 * DAY)
    history.watch(dict.fromkeys(nodes, "hall"), dict.fromkeys(nodes, since_s), history.end_s)
    return period(history, configured(BERLIN), *JANUARY)


def test_onsets_are_counted_once_under_the_verdict_that_stands():
    onset = {"onset": "alarm"}
    events = [
        *incident("before", "a", (-60, "raised", onset)),
        *incident(
            "kettle",
            "<b>",
            (60, "raised", {"level": "warning", "onset": "warning"}),
            (100, "escalated", onset | {"level": "alarm"}),
            (130, "acknowledged", {"by": "Ana", "acknowledged": True}),
            (200, "escalated", {"acknowledged": False}),
            (290, "closed", {"by": "Ana", "verdict": "fire"}),
            (DAY, "closed", {"by": "Ana", "verdict": "nuisance", "cause": " Steam"}),
        ),
        *incident("open", "c", (DAY + HOUR, "raised", onset), (2 * DAY + HOUR, "escalated", onset)),
        *incident("welding", "d", (HOUR, "raised", onset | {"maintenance": True})),
        *incident("walk", "e", (HOUR, "raised", {"test": True})),
    ]
    figures = report(*events, *events)
    assert (figures.alarms, figures.warnings, figures.in_maintenance) == (3, 1, 1)
    assert [day.alarms for day in figures.by_day] == [1, 1, 1, *[0] * 7] and figures.by_hour[1].alarms == 2
    assert [(it.name, it.alarms) for it in figures.by_verdict] == [("none", 2), ("nuisance", 1)]
    assert figures.by_cause[0].name == "steam" and figures.worst_rooms[0].name == "c"
    assert msgspec.structs.astuple(figures.response) == (3, 1, 60, 90)
    false = figures.false_alarms
    assert (false.rate, false.rate_with_unjudged / 3) == pytest.approx([100 * YEAR_S / (20 * DAY)] * 2)
    assert false.rate_at_most == pytest.approx(7.754 * false.rate, rel=1e-3)
    page = period_page([figures])
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_a_silent_node_is_no_detector_and_overlapping_faults_count_once():
    figures = report(
        *fault("old", "silent-node", ["a"], -DAY, DAY),
        *fault("gateway", "dead-gateway", ["a"], 0, 2 * DAY),
        *fault("battery", "low-battery", ["b"], 5 * DAY, 15 * DAY),
        *fault("later", "silent-node", ["b"], 12 * DAY),
    )
    shares = [(it.node, round(it.heard_share, 6), round(it.faultless_share, 6)) for it in figures.availability]
    assert shares == [("a", 0.8, 0.8), ("b", 1, 0.5)] and figures.detector_years == pytest.approx(18 * DAY / YEAR_S)
    stood = {it.kind: (round(it.longest_s / DAY), it.standing) for it in figures.faults}
    assert stood == {"silent-node": (2, 0), "dead-gateway": (2, 0), "low-battery": (5, 1)}


def test_a_node_is_overdue_unless_it_passed_within_the_year():
    def tested(node, days):
        time = instant(MIDNIGHT + days * DAY)
        nodes = [NodeResult(node, "hall", "passed", time=time), NodeResult("c", "hall", "not tested")]
        test = WalkTest(id=node, site="default", area="", by="Ana", started=time, until=time, ended=time, nodes=nodes)
        return Notice(id=node, kind="walk-test-ended", site="default", time=time, reason="", walk_test=test)

    figures = report(tested("a", -400), tested("b", 3), tested("c", 15), nodes="abc", since_s=MIDNIGHT - 500 * DAY)
    assert [(it.node, bool(it.last_passed)) for it in figures.overdue_tests] == [("a", True), ("c", False)]
    assert figures.walk_tests == 1


def test_an_outage_of_the_service_counts_against_the_whole_once():
    time, until = instant(MIDNIGHT - DAY), instant(MIDNIGHT + 2 * DAY)
    outage = Notice(id="out", kind="outage", site="*", time=time, until=until, reason="")
    figures = report(outage, *fault("meanwhile", "silent-node", ["a"], DAY, 3 * DAY))
    assert figures.heard_share == pytest.approx(15 / 20) and [it.lasted_s for it in figures.outages] == [2 * DAY]
    assert figures.availability[1].heard_share == 1 and "Outages of the service" in period_page([figures])


def test_a_node_counts_from_when_it_joined_and_is_overdue_when_the_daily_grade_says_so():
    story = Story(risk={"walk_test_every_days": 3}).hear(series(0, 3, "old", smoke_pct_m=20))
    calm = {"every_s": 100, "base": {"smoke_pct_m": 0}}
    story.hear(series(30, 1730, "old", **calm), series(2 * DAY, 2, "new", **calm)).restart()
    story.hear(series(2 * DAY + 200, 2300, "old", **calm), series(2 * DAY + 200, 2300, "new", **calm))
    history = History("default")
    history.add(story.events, story.now_s)
    history.watch({"old": "old", "new": "new"}, {}, history.end_s)
    figures = period(history, story.config, dt.date(2027, 1, 1), dt.date(2027, 1, 4))
    assert figures.detector_years * YEAR_S == pytest.approx((2 * 3 - 2) * DAY + 2 * 16 * HOUR, abs=60)
    assert [it.node for it in figures.overdue_tests] == ["old"] and figures.never_tested == 2
    assert figures.grades[-1].operations.overdue_tests == 1


def test_each_conventional_alarm_is_paired_with_one_of_ours_at_most():
    ours = [
        *incident("1", "a", (0, "raised", {"onset": "alarm"})),
        *incident("2", "b", (0, "raised", {"onset": "alarm"})),
    ]
    rule = compare(ours, [("a", MIDNIGHT + 40), ("a", MIDNIGHT + 900), ("b", MIDNIGHT + DAY)])
    assert (rule.alarms, rule.both, rule.only_ours, rule.only_conventional, rule.median_lead_s) == (3, 1, 1, 2, 40)


def test_a_shadow_week_counts_each_days_alarm(emberwatch, tmp_path):
    calm = series(0, 7 * 288, every_s=300)
    puffs = [series(day * DAY + HOUR + 10, 12, base=FIRE) for day in range(7)]
    (tmp_path / "week.jsonl").write_text("\n".join(map(json.dumps, in_order(calm, *puffs))))
    done = emberwatch("replay", tmp_path / "week.jsonl", "--report", tmp_path / "week.html", "--json")
    *events, figures = map(json.loads, done.stdout.splitlines())
    assert (figures["from"], figures["to"], figures["alarms"]) == ("2027-01-01", "2027-01-08", 7)
    assert figures["conventional"]["both"] == 7 and figures["conventional"]["median_lead_s"] > 0
    assert figures["detector_years"] == pytest.approx(7 / 365.25, rel=0.01)
    days = [event["operations"]["alarms"] for event in events if event.get("operations")]
    page = (tmp_path / "week.html").read_text()
    assert days == [1] * 7 and "Beside a conventional detector" in page
    assert "<dd>0 to 36," in page and "Time to acknowledge" not in page  # nobody judges or answers a replay
    refusal = emberwatch("replay", tmp_path / "week.jsonl", "--report", tmp_path / "week.jsonl", status=2)
    assert "one of the inputs" in refusal.stderr
