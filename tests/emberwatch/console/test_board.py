import datetime as dt

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emberwatch.console import incidents, views
from emberwatch.console.board import Board
from emberwatch.console.signals import Signals, thin
from schemas.channels import CO, SMOKE, TEMPERATURE
from schemas.config.settings import Config
from schemas.events import instant
from schemas.risk import RiskGrade
from streams.monitoring.liveness import Liveness
from tests.emberwatch.console.samples import START, Clock, beliefs, fault, feed, incident, live_board, notice

LIFE = [
    incident(level="warning"),
    incident(change="escalated", at_s=10),
    incident(change="acknowledged", at_s=20, by="Ada"),
    incident(change="closed", at_s=30, by="Ben", verdict="nuisance", cause="toast", acknowledged=True),
]


def states(board):
    return {row["room"]: row["state"] for row in views.site(board, "north")["rooms"]}


def chart_of(board, event):
    return board.signals.as_chart(board.trace(board.incidents.get(event.incident).summary, event.node))


@given(st.integers(1, len(LIFE)), st.lists(st.integers(0, len(LIFE) - 1)))
def test_repeats_never_undo_what_followed_them(lived, repeats):
    once, again = live_board(ring_rows=10)[0], live_board(ring_rows=10)[0]
    feed(once, *LIFE[:lived])
    feed(again, *LIFE[:lived], *(LIFE[place % lived] for place in repeats))
    assert again.incidents.summaries() == once.incidents.summaries()
    assert len(again.incidents.open) == (lived < len(LIFE))


def test_a_site_that_only_a_mistyped_command_named_is_not_listed():
    board, _ = live_board()
    board.take_beliefs([msgspec.structs.replace(beliefs([]), site="nort")])
    feed(board, incident(site="south"), fault("quiet-site", site="west"))
    assert [site["site"] for site in views.overview(board)["sites"]] == ["north", "south", "west"]


def test_the_most_urgent_incident_comes_first():
    board, _ = live_board()
    feed(board, incident("old"), incident("seen", "acknowledged", 60, 50), incident("new", at_s=9, raised_s=9))
    feed(board, incident("mild", at_s=90, raised_s=90, level="warning"))
    assert [row.room for row in board.incidents.by_urgency()] == ["new", "old", "seen", "mild"]


def test_only_the_floor_sounds_during_maintenance():
    board, _ = live_board()
    floor, gateway = incident("shop", maintenance=True, floor=True), fault("dead-gateway", ["a"])
    feed(board, incident(maintenance=True), floor, gateway, fault("dead-gateway", ["b"], maintenance=True))
    assert views.overview(board)["sounding"] == {"alarm": [floor.id], "warning": [gateway.id]}


def test_history_and_reminders_are_bounded_but_no_open_incident_is_dropped(monkeypatch):
    monkeypatch.setattr(incidents, "CLOSED_KEPT", 5)
    board, _ = live_board()
    feed(board, incident(), *(incident(change="reminded", at_s=300 * k) for k in range(1, 300)))
    feed(board, *(incident(f"room {k}", "closed") for k in range(20)))
    (kept,) = board.incidents.open.values()
    assert len(board.incidents.closed) == 5 and len(kept.events) == incidents.EVENTS_KEPT
    assert kept.summary.reason == "Smoke in stock"
    assert kept.summary.announcement == incident(change="reminded", at_s=300 * 299).id


@pytest.mark.parametrize("order", [1, -1])
def test_a_withdrawal_is_shown_whichever_topic_is_read_first(order):
    board, _ = live_board()
    feed(board, *[LIFE[-1], notice("withdraw", 40, details={"incident": LIFE[-1].incident})][::order])
    assert board.incidents.summaries()[0].withdrawn


def test_each_room_is_in_its_most_urgent_state():
    config = msgspec.convert({"sites": {"north": {"rooms": {"never heard": {}}}}}, Config)
    board, _ = live_board(["calm", "burning", "lost", "stuck", "works", "hall"], config)
    board.take_beliefs([beliefs(["hall"], nodes=["second"])])
    feed(board, incident("burning"), fault("dead-gateway", ["burning", "lost", "hall"]))
    feed(board, fault("stuck-channel", ["stuck"]), notice("maintenance", room="works", until=instant(START + 60)))
    assert list(states(board).items()) == [
        ("burning", "alarm"),
        ("lost", "blind"),
        ("hall", "fault"),
        ("stuck", "fault"),
        ("works", "maintenance"),
        ("never heard", "unknown"),
        ("calm", "normal"),
    ]
    assert sum(views.overview(board)["sites"][0]["rooms"].values()) == 7
    feed(board, fault("dead-gateway", ["burning", "lost", "hall"], "cleared"))
    board.take_beliefs([beliefs(["lost"], [10])])
    assert states(board)["lost"] == "normal"


def test_maintenance_ends_and_neither_a_repeat_nor_a_refusal_brings_it_back():
    board, _ = live_board()
    begun = notice("maintenance", room="shop", until=instant(START + 60))
    feed(board, begun, notice(None, 60, kind="maintenance-ended", room="shop", applied=None), begun)
    feed(board, notice("maintenance", 70, room="shop", until=instant(START + 900), applied=False))
    assert states(board)["shop"] == "normal"


def test_a_retired_node_stays_away_until_it_reports_again_and_a_moved_one_leaves_its_room():
    board, _ = live_board()
    feed(board, notice("retire", 10, node="shop-node"))
    board.take_past(beliefs(["shop"], [5]))
    assert states(board) == {"stock": "normal"}
    board.take_beliefs([beliefs(["shop", "cellar"], [20], nodes=["shop-node", "stock-node"])])
    assert states(board) == {"cellar": "normal", "shop": "normal"}


def test_old_frames_do_not_replace_the_latest_values():
    board, _ = live_board(["shop"])
    board.take_beliefs([beliefs(["shop"], [10, 20], smoke=[1, 2])])
    board.take_past(beliefs(["shop"], [-60], smoke=7))
    assert views.site(board, "north")["rooms"][0]["readings"]["smoke_pct_m"] == 2


def test_the_highest_revision_of_a_grade_stands():
    board, _ = live_board()
    usual = {"id": "", "site": "north", "date": dt.date(2027, 1, 1), "time": instant(START), "score": 1, "reason": ""}
    feed(board, *(RiskGrade(**usual, final=True, grade=grade, revision=rev) for grade, rev in [(2, 1), (4, 3), (3, 2)]))
    assert views.overview(board)["sites"][0]["grade"] == 4


def test_an_incident_keeps_its_chart_long_after_the_ring_has_turned():
    rooms = ["stock", *map(str, range(9))]
    board, clock = live_board(rooms, ring_rows=3000)
    for at_s in range(-1800, 7200, 10):
        clock.now_s = START + at_s
        board.take_beliefs([beliefs(rooms, [at_s], smoke=9 if 0 <= at_s < 60 else 0.1)])
        if at_s in (0, 600):
            feed(board, incident(change="closed" if at_s else "raised", at_s=at_s))
    chart = chart_of(board, incident())
    assert board.signals.laps > 2
    assert (chart.time_s[0] - START, chart.time_s[-1] - START) == (pytest.approx(-900, abs=10), 900)
    assert chart.channels["smoke_pct_m"].count(9) == 6
    assert set(chart.evidence) == {"ga-bpnn", "pso-lssvm"}


def test_channels_that_come_in_separate_messages_are_all_charted():
    board, _ = live_board(["shop"])
    for at_s in range(0, 600, 10):
        for channel in (TEMPERATURE, SMOKE, CO):
            frame = beliefs(["stock"], [at_s])
            frame.values[:, np.arange(frame.values.shape[1]) != channel] = np.nan
            board.take_beliefs([frame])
    feed(board, incident())
    assert [np.isfinite(values).sum() for values in chart_of(board, incident()).channels.values()] == [60] * 3


@given(st.lists(st.floats(-900, 1e7), min_size=1, max_size=200))
def test_thinning_sorts_keeps_the_newest_row_and_ignores_repeats(times_s):
    rows = Signals(1).as_rows(beliefs(["stock"], times_s), np.arange(len(times_s)))
    kept = thin(rows, START)["time_s"]
    assert (np.diff(kept) > 0).all() and kept[-1] == rows["time_s"].max()
    assert np.array_equal(thin(np.concatenate([rows, rows]), START)["time_s"], kept)


def test_a_day_of_readings_every_second_is_thinned_to_under_a_thousand():
    rows = Signals(1).as_rows(beliefs(["stock"], np.arange(-900, 86_400)), np.arange(87_300))
    assert len(thin(rows, START)) < 1000


def test_nothing_counts_as_working_until_it_shows_that_it_does():
    clock = Clock()
    board = Board(Config(), liveness := Liveness(clock, clock), ring_rows=10)

    def after(seconds, broker=True, **spoken):
        clock.now_s += seconds
        if broker:
            liveness.broker_answered([0, 1])
        for partition, site in enumerate(("north", "south")):
            if site in spoken:
                behind_s = spoken[site]
                frames = [] if behind_s is None else [beliefs(["shop"], [clock.now_s - START - behind_s], site=site)]
                board.take_beliefs(frames, partition)
        problem = liveness.problem()
        return problem and problem.title, [site for site in ("north", "south") if liveness.watches(site)]

    assert after(0) == ("Starting", [])
    liveness.loaded = True
    assert after(11) == ("The workers have stopped", [])
    assert after(1, north=None, south=None) == ("No readings", [])
    assert after(1, north=0, south=0) == (None, ["north", "south"])
    assert after(11, north=0) == ("A worker has stopped", ["north"])
    assert "south" in liveness.problem().detail
    assert after(1, north=90, south=0) == ("The workers are behind", ["south"])
    assert states(board) == {"shop": "unknown"}
    assert after(7, broker=False, north=0, south=0) == ("The broker is unreachable", [])
    assert after(1, north=0, south=0) == (None, ["north", "south"])
