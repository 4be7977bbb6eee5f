"""The lines, as real servers understand them."""

import re
from itertools import count

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from schemas.channels import CHANNELS
from schemas.config.sites import Room, Site
from streams.sinks.influx.lines import event_line, reading_lines
from tests.streams.sinks.samples import START, beliefs, fault, grade, incident
from tests.streams.sinks.servers import fetch
from tests.waiting import eventually

START_MS = round(START.timestamp() * 1000)
NAMES = st.text(st.sampled_from(' ,="\\\n\r\t\0#%sé火'), min_size=1, max_size=8)
AWKWARD = ["a b,c=d", 'the "Grill"', "50%d off", "back\\slash", "#1", "火", 'x y="1']


def test_readings_and_beliefs_come_back_as_they_were(influxdb, database):
    frame = beliefs(3, nodes=["n1", "n2"])
    frame.values[0] = np.arange(len(CHANNELS))
    frame.values[1, :3] = 22.4, np.inf, 1e-7
    frame.values[2] = np.nan
    frame.level[1] = 2
    assert influxdb.write(database, reading_lines([frame, beliefs(0)], {}))[0] == 204

    whole, partial = influxdb.query(database, "SELECT * FROM reading")
    assert [whole[name] for name in CHANNELS] == list(range(len(CHANNELS)))
    tags = {"time": START_MS + 1000, "site": "north", "room": "hall", "node": "n2"}
    assert {key: value for key, value in partial.items() if value} == tags | {"temperature_c": 22.4, "co_ppm": 1e-7}
    rows = influxdb.query(database, "SELECT * FROM belief")
    assert [row["level"] for row in rows] == [0, 2, 0]
    assert [row["smoldering"] for row in rows] == pytest.approx(frame.fused[:, 1], abs=1e-4)
    assert [row["pso_lssvm_no_fire"] for row in rows] == pytest.approx(frame.evidence["pso-lssvm"][:, 2], abs=1e-4)


def test_frames_may_differ_in_their_models(influxdb, database):
    blind = beliefs(1, first_s=2, sources=())
    blind.fused[:] = np.nan
    frames = [beliefs(1), beliefs(1, first_s=1, sources=["svr"]), blind]
    assert influxdb.write(database, reading_lines(frames, {}))[0] == 204
    rows = influxdb.query(database, "SELECT level, flaming, ga_bpnn_flaming, svr_flaming FROM belief")
    assert [[value is not None for value in row.values()][2:] for row in rows] == [[1, 1, 0], [1, 0, 1], [0, 0, 0]]


def test_whole_numbers_do_not_change_a_fields_type(influxdb, database):
    frame = beliefs(1)
    frame.values[0, :3], frame.fused[0] = 22, (0, 0, 1, 0)
    lines = reading_lines([frame], {}) + [event_line(event) for event in (incident(), fault(), grade())]
    assert influxdb.write(database, lines)[0] == 204
    types = {row["fieldKey"]: row["fieldType"] for row in influxdb.query(database, "SHOW FIELD KEYS")}
    assert {types[name] for name in ("temperature_c", "co_ppm", "no_fire", "smoldering", "score")} == {"float"}
    assert {types[name] for name in ("level", "grade", "revision", "nodes")} == {"integer"}
    assert (types["open"], types["reason"]) == ("boolean", "string")


def test_only_a_repeat_or_a_revision_overwrites(influxdb, database):
    events = [incident(), incident(), incident(change="closed", verdict="fire"), fault(), fault(kind="low-battery")]
    for event in [*events, grade(1, 3), grade(2, 4)]:
        assert influxdb.write(database, [event_line(event)])[0] == 204
    rows = influxdb.query(database, "SELECT * FROM incident")
    assert {(row["open"], row["verdict"]) for row in rows} == {(True, None), (False, "fire")} and len(rows) == 2
    assert len(influxdb.query(database, "SELECT * FROM fault")) == 2
    assert [(row["grade"], row["graded"]) for row in influxdb.query(database, "SELECT * FROM risk_grade")] == [
        (4, True)
    ]
    influxdb.write(database, [event_line(grade(3, None))])
    assert [row["graded"] for row in influxdb.query(database, "SELECT * FROM risk_grade")] == [False]


def test_no_name_can_break_its_line_or_the_next(influxdb, database):
    seconds = count(step=2)

    @given(NAMES, NAMES, NAMES)
    @example("a\\", "b\\ c=", '"')
    def check(site, room, reason):
        second = next(seconds)
        lines = [event_line(incident(second=second, site=site, room=room, reason=reason))]
        assert influxdb.write(database, [*lines, event_line(incident(second=second + 1))]) == (204, b"")
        odd, plain = influxdb.query(database, f"SELECT * FROM incident WHERE time >= {START_MS + second * 1000}ms")
        assert plain["room"] == "room-a"
        for sent, stored in ((site, odd["site"]), (room, odd["room"]), (reason, odd["reason"])):
            pictured = re.sub("[\0-\x1f]", lambda found: chr(0x2400 + ord(found[0])), sent)
            assert stored.replace("\uff3c", "\\") == pictured

    check()


def test_both_servers_keep_awkward_names_exactly(influxdb, database, victoria):
    lines = reading_lines([beliefs(len(AWKWARD), nodes=AWKWARD, site="awkward")], {})
    assert influxdb.write(database, lines)[0] == 204
    assert [row["node"] for row in influxdb.query(database, "SELECT * FROM reading")] == AWKWARD
    fetch(f"{victoria.url}/api/v2/write?precision=ms", "\n".join(lines).encode())
    series = eventually(lambda: victoria.series('reading_co_ppm{site="awkward"}'))
    assert {each["metric"]["node"] for each in series} == set(AWKWARD)


def test_points_can_be_found_by_storey_and_zone(influxdb, database):
    sites = {"north": Site(rooms={"hall": Room(storey="Level 1", zone="east")})}
    lines = reading_lines([beliefs(2), beliefs(3, room="unlisted")], sites)
    lines.append(event_line(incident(storey="Level 1", zone="east", origin_room="hall", origin_incident="o")))
    lines.append(event_line(fault(storeys=["Level 1"], zones=["east"])))
    assert influxdb.write(database, lines)[0] == 204
    found = {
        name: influxdb.query(database, f"SELECT * FROM {name} WHERE storey = 'Level 1' AND zone = 'east'")
        for name in ("reading", "belief", "incident", "fault")
    }
    assert [len(rows) for rows in found.values()] == [2, 2, 1, 1]
    assert found["incident"][0].items() >= {"origin_room": "hall", "origin_incident": "o", "test": False}.items()
