"""Each room's normal, and its lasting changes."""

import subprocess
import sys

import numpy as np
import pytest

from models.detector.recordings import Series
from models.simulation.scenes import Scene, growth
from schemas.commands import Reset
from schemas.times import DAY_S
from tests.streams.stages.adaptation.mall import SITE, Mall


def settled(**settings):
    mall = Mall(**settings)
    mall.live(["shop"], 5 * DAY_S, every_s=300)
    return mall


def changes(mall):
    return [(each["channel"], each["statistic"]) for notice in mall.drifts for each in notice.details["changes"]]


def test_ordinary_weeks_and_two_odd_days_change_nothing():
    mall = settled()
    mall.live(["shop"], 1.5 * DAY_S, lambda _: np.array([9, 0, 0, 0]), 300)
    mall.live(["shop"], 40 * DAY_S, every_s=300)
    assert not mall.drifts


@pytest.mark.parametrize(
    ("refit", "change", "words"),
    [
        ({"rest": (14, 0.05, 0.5, 45, 10)}, ("temperature_c", "level"), "temperature level from 2"),
        ({"rest": (21, 0.05, 4.5, 45, 10)}, ("co_ppm", "level"), "CO level from "),
        ({"noise": (0.05, 0.04, 2, 0.3, 2)}, ("co_ppm", "noise"), "CO noise from "),
    ],
)
def test_a_lasting_change_is_told_once_and_becomes_the_normal(refit, change, words):
    mall = settled().refit("shop", **refit)
    mall.live(["shop"], 30 * DAY_S, every_s=300)
    (notice,) = mall.drifts
    assert changes(mall) == [change] and notice.room == "shop" and words in notice.reason
    channel, statistic = change
    assert mall.learned("shop")["normal"][channel][statistic] == notice.details["changes"][0]["after"]
    if statistic == "level":
        assert notice.details["changes"][0]["after"] == pytest.approx({"co_ppm": 4.8}.get(channel, 14), abs=1.5)


def test_thirty_days_of_drift_are_told_and_raise_nothing():
    mall, month_s = settled(), 30 * DAY_S
    assert not mall.live(["shop"], month_s, Scene(0, None, growth(1.5, month_s, 1), growth(6, month_s, 1)).air, 300)
    assert set(changes(mall)) == {("smoke_pct_m", "level"), ("co_ppm", "level")}


def test_the_normal_stops_at_its_bound():
    mall = settled().refit("shop", rest=(21, 0.05, 0.5, 45, 450), channels=(5,))
    mall.ask(Reset, room="shop")
    mall.live(["shop"], 20 * DAY_S, every_s=300)
    assert mall.learned("shop")["normal"]["pm25_ugm3"]["level"] == 300


def alarm_by_device(mall, room):
    time_s = mall.now_s + np.array([10.0, 20.0])
    values = mall.read(room, time_s)
    values[:, -1] = 1, 0
    return mall.hear([(room, Series(room, time_s, values))])


def test_nothing_is_learned_while_an_incident_is_open():
    mall = settled()
    incidents = alarm_by_device(mall, "shop")
    mall.refit("shop", rest=(21, 0.05, 4.5, 45, 10)).live(["shop"], 1.2 * DAY_S, every_s=300)
    before = mall.learned("shop")
    mall.live(["shop"], 10 * DAY_S, every_s=300)
    assert before["paused"] and mall.learned("shop")["normal"] == before["normal"] and not mall.drifts
    mall.close(incidents, "test")
    mall.live(["shop"], 10 * DAY_S, every_s=300)
    assert changes(mall) == [("co_ppm", "level")]


@pytest.mark.parametrize("hours", [10, 10.2, 10.4])
def test_nor_from_the_half_hour_before_it(hours):
    levels = {}
    for warmer_k, incident in ((0, True), (3, True), (0, False), (3, False)):
        mall = Mall()
        mall.live(["shop"], hours * 3600, every_s=60)
        mall.live(["shop"], 1740, lambda _, warmer_k=warmer_k: np.array([warmer_k, 0, 0, 0]), 60)
        if incident:
            alarm_by_device(mall, "shop")
        mall.live(["shop"], DAY_S, every_s=60)
        levels[warmer_k, incident] = mall.learned("shop")["normal"]["temperature_c"]["level"]
    assert levels[3, True] == levels[0, True] and levels[3, False] > levels[0, False]


def test_outdoor_nodes_are_left_out():
    assert not settled(sites={SITE: {"nodes": {"shop": {"outdoor": True}}}}).learned("shop")["normal"]


def test_river_is_not_imported_before_it_is_needed():
    script = """if True:
        import sys
        from tests.streams.stages.adaptation.mall import FUMES, Mall, Recurrence
        from schemas.times import DAY_S
        mall, fumes = Mall(), Recurrence(FUMES, 6.5)
        incidents = mall.happen("cafe", fumes)
        assert incidents and "river" not in sys.modules
        mall.close(incidents), mall.happen("cafe", fumes), mall.live(["cafe"], 10 * DAY_S)
        assert "river.neighbors" in sys.modules and "scipy.stats" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)
