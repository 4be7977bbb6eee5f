import csv
import datetime as dt

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emberwatch.console import incidents, views
from emberwatch.console.board import Board
from emberwatch.console.export import as_csv
from emberwatch.console.search import Search
from emberwatch.console.signals import Signals, thin
from schemas.channels import CO, SMOKE, TEMPERATURE
from schemas.config.settings import Config
from schemas.events import Measurement, instant
from schemas.risk import RiskGrade
from streams.monitoring.liveness import Liveness
from tests.emberwatch.console.samples import START, Clock, beliefs, fault, feed, incident, live_board, notice, spread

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


def test_a_past_that_is_told_again_under_new_ids_does_not_reopen_an_incident():
    board, _ = live_board()
    feed(board, *LIFE, incident(change="escalated", at_s=15), LIFE[-1])
    assert not board.incidents.open
    feed(board, incident(change="escalated", at_s=40))
    assert board.incidents.open


def test_a_site_that_only_a_mistyped_command_named_is_not_listed():
    board, _ = live_board()
    board.take_beliefs([msgspec.structs.replace(beliefs([]), site="nort")])
    feed(board, incident(site="south"), fault("quiet-site", site="west"))
    assert [site["site"] for site in views.overview(board)["sites"]] == ["north", "south", "west"]


def test_a_site_that_the_workers_drop_leaves_the_board():
    board, _ = live_board()
    board.take_beliefs([beliefs(["shop"], site="junk")])
    board.take_beliefs([msgspec.structs.replace(beliefs([], [60]), site="junk", site_dropped=True)])
    assert list(board.sites) == ["north"] and board.problem() is None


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


def test_hours_of_updates_do_not_push_out_who_acknowledged():
    board, _ = live_board(ring_rows=10)
    updates = [incident(change="updated", at_s=30 * k, acknowledged=k > 70) for k in range(1, 300)]
    feed(board, incident(), *updates[:70], incident(change="acknowledged", at_s=2110, by="Ada"), *updates[70:])
    assert board.incidents.summaries()[0].acknowledged_by == "Ada"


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


@pytest.mark.parametrize("kind", ["quiet-site", "dead-gateway"])
@pytest.mark.parametrize("cleared", [False, True])
def test_hearing_one_node_of_many_says_nothing_of_the_others(kind, cleared):
    board, _ = live_board(rooms := ["a", "b", "c"])
    feed(board, fault(kind, rooms, at_s=100), *[fault(kind, rooms, "cleared", 200)] * cleared)
    board.take_past(beliefs(rooms, [-30]))
    board.take_beliefs([beliefs(["a"], [200])])
    feed(board, notice("retire", 210, node="b-node"))
    assert states(board)["a"] == ("normal" if cleared else "fault")
    assert states(board)["c"] == "blind"
    assert views.room(board, "north", "c", None)["nodes"][0]["silent"]


def test_a_room_with_no_working_node_is_never_normal():
    board, _ = live_board(["retired", "flapping", "humid"])
    feed(board, incident("retired", "closed"), notice("retire", 10, details={"nodes": ["retired-node"]}))
    assert views.room(board, "north", "retired", None)["state"] == "blind"
    feed(board, fault("unwatched-room", ["retired"], nodes=[]), fault("no-fire-channel", ["humid"]))
    feed(board, fault("unreliable-link", ["flapping"], at_s=5))
    board.take_beliefs([beliefs(["flapping", "humid"], [20])])
    assert states(board) == {"retired": "blind", "humid": "blind", "flapping": "fault"}
    board.take_beliefs([msgspec.structs.replace(beliefs([], [200]), silent=["flapping-node"])])
    assert states(board)["flapping"] == "blind"


def test_forgotten_nodes_give_their_memory_back_and_their_incidents_keep_their_charts():
    board, _ = live_board(["stock"], ring_rows=100)
    board.take_beliefs([beliefs(["stock"], [10, 20], smoke=9)])
    feed(board, incident())
    gone = ["stock-node"]
    for at_s in range(30, 60):
        frame = beliefs(["shop"], [at_s], nodes=[f"name {at_s}"])
        board.take_beliefs([msgspec.structs.replace(frame, forgotten=gone)])
        gone = frame.nodes
    assert board.signals.slots == 2 and board.sites["north"].room_of == {"name 59": "shop"}
    assert chart_of(board, incident()).channels["smoke_pct_m"] == [0.1, 9, 9]


def test_present_values_and_peaks_follow_the_readings_and_the_peaks_are_exported():
    board, _ = live_board()
    board.take_beliefs([beliefs(["stock"], [5], smoke=50)])
    feed(board, incident(at_s=10, raised_s=10, peaks={"co_ppm": Measurement(80, instant(START + 10), "stock-node")}))
    board.take_past(beliefs(["stock"], [-100], smoke=60))
    board.take_beliefs([beliefs(["stock", "shop"], [20, 30, 40], smoke=[9, 30, 12])])
    board.take_beliefs([beliefs(["stock"], [200], smoke=3, nodes=["second"])])
    (row,) = views.overview(board)["incidents"]
    assert row["present"]["smoke_pct_m"] == Measurement(3, instant(START + 200), "second")
    assert row["peaks"]["smoke_pct_m"] == Measurement(30, instant(START + 30), "stock-node")
    feed(board, incident(change="closed", at_s=210, raised_s=10))
    board.take_beliefs([beliefs(["stock"], [220], smoke=70)])
    (saved,) = csv.DictReader(as_csv(board.incidents.summaries()).decode("utf-8-sig").splitlines())
    assert (saved["peak_smoke_pct_m"], saved["peak_co_ppm"]) == ("30.0", "80")
    assert saved["peak_smoke_pct_m_time"] == "2027-01-01T08:00:30+00:00"


@pytest.mark.parametrize(
    ("search", "rooms"),
    [
        ({"text": "stock room 1"}, ["Stock room 1"]),
        ({"text": "car park a"}, ["Car park A"]),
        ({"text": "CAFE soren"}, ["Café Søren"]),
        ({"text": "Cafe\u0301"}, ["Café Søren"]),
        ({"text": "12"}, ["Stock room 12"]),
        ({"text": "(.*"}, []),
        ({"text": incident("Car park B").incident[:8]}, ["Car park B"]),
        ({"room": "Stock room 1"}, ["Stock room 1"]),
        ({"room": "Stock room 1", "site": "south"}, []),
        ({"storey": "L2", "zone": "east"}, ["Café Søren"]),
    ],
    ids=str,
)
def test_a_search_finds_what_was_meant(search, rooms):
    board, _ = live_board(ring_rows=10)
    others = ["Stock room 1", "Stock room 2", "Stock room 12", "Car park A", "Car park B"]
    feed(board, *(incident(room, reason="Smoke at 1 %/m, a rise", zone="east") for room in others))
    feed(board, incident("Café Søren", storey="L2", zone="east"))
    assert [row.room for row in Search(**search).among(board.incidents.summaries())] == rooms


def test_a_verdict_is_withdrawn_and_given_again():
    board, _ = live_board()
    feed(board, *LIFE, incident(change="closed", at_s=40, by="Cy"))
    feed(board, notice("withdraw", 40, details={"incident": LIFE[0].incident}))
    assert [(row.withdrawn, row.verdict) for row in board.incidents.summaries()] == [(True, None)]
    feed(board, incident(change="closed", at_s=50, by="Di", verdict="fire", verified=True))
    (row,) = board.incidents.summaries()
    assert (row.withdrawn, row.verdict, row.closed_by, row.closed_verified) == (False, "fire", "Di", True)
    assert row.closed == LIFE[-1].time


def test_a_fire_keeps_its_closed_rooms_and_unrelated_fires_stay_apart():
    board, _ = live_board()
    first, second, third = spread("a", "b", "c")
    feed(board, third, first, second, incident("far"), msgspec.structs.replace(first, id="end", change="closed"))
    (rooms,) = views.overview(board)["fires"].values()
    assert [(row["room"], row["status"] == "closed") for row in rooms] == [("a", True), ("b", False), ("c", False)]


def test_thousands_of_nodes_and_faults_make_no_view_large_and_hide_no_other_fault():
    nodes = [f"node {number}" for number in range(13_000)]
    board, _ = live_board()
    board.take_beliefs([beliefs(["stock"] * len(nodes), nodes=nodes)])
    feed(board, *(incident(change="updated", at_s=at_s, nodes=nodes) for at_s in range(150)))
    feed(board, fault("low-battery", ["shop"]), *(fault("silent-node", [node], at_s=9) for node in nodes[:5000]))
    (found,) = board.incidents.open.values()
    assert sum(len(event.nodes) for event in found.events.values()) < 3 * len(nodes)
    assert views.overview(board)["incidents"][0]["node_count"] == len(nodes)
    shown = views.overview(board), views.incident(board, found, None), views.room(board, "north", "stock", None)
    assert max(len(msgspec.json.encode(view)) for view in shown) < 100_000
    site = views.site(board, "north")
    assert site["fault_counts"] == {"low-battery": 1, "silent-node": 5000}
    assert site["faults"][-1]["kind"] == "low-battery"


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
