import gzip
import json
import random
from datetime import datetime
from math import inf, isnan
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from schemas.commands import Maintain
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.files.readings import read_frames, read_readings
from schemas.messages.encoding import as_messages
from schemas.risk import SiteFactors
from tests.schemas.inputs import BERLIN, GATEWAYS, SAMPLE_S, configured, load, sample

T = int(SAMPLE_S)
EXPECTED = [
    {"node": "007", "time": T, "temperature_c": 25, "co_ppm": 1.5},
    {"node": "b", "time": T + 10, "temperature_c": 30},
]


def json_lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


@pytest.mark.parametrize(
    "content",
    [
        f"node,time,temperature_c,co_ppm\n007,{T},25,1.5\nb,{T + 10},30,\n",
        f"co_ppm,note,time,node,temperature_c\nNA,x,{T + 10}000,b,30\n1.5,y,{T}000,007,25\n",
        "Device ID;Timestamp;Temp (°F);CO [ppm]\n007;05.11.2026 14:30:00;77,0;1,5\nb;05.11.2026 14:30:10;86;\n",
        "node,Date,Time,temperature,co\n,,,°F,ppb\n007,2026-11-05,14:30:00,77,1500\nb,2026-11-05,14:30:10,86,\n",
        "node,time,temperature_c,co_ppm\n007,2026-11-05T15:30:00+01:00,77 °F,1.5\nb,2026-11-05T14:30:10,30 °C\n",
        "node,time,temperature_c,co_ppm\n007,46331.6041666667,25,1.5\nb,46331.6042824074,30,\n",
        json_lines(*EXPECTED),
        json_lines(EXPECTED[::-1]),
        "\ufeff" + json_lines(*EXPECTED).replace("\n", "\r\n\r\n").replace('"b"', '" b "'),
        json.dumps(EXPECTED, indent=2),
        gzip.compress(json_lines(*EXPECTED).encode()),
    ],
)
def test_files_as_people_save_them(saved, content):
    assert load(saved(content, "export")) == (EXPECTED, {})


def test_grafana_export_is_one_node_in_the_sites_time_zone():
    first = {"node": "grafana-formatted", "time": T, "temperature_c": 23.6, "co_ppm": 1.2}
    second = {"node": "grafana-formatted", "time": T + 10, "temperature_c": 23.7}
    assert load(GATEWAYS / "grafana-formatted.csv", settings=BERLIN) == ([first, second], {})


def test_influx_export_joins_its_tables_into_readings():
    first = {"node": "n07", "time": T, "temperature_c": 23.6, "co_ppm": 1.2, "pm25_ugm3": 18}
    assert load(GATEWAYS / "influxdb-annotated.csv") == ([first, {"node": "n07", "time": T + 10, "co_ppm": 1.3}], {})


HOME_ASSISTANT = f"""entity_id,state,last_changed
sensor.store_temperature,21.4,{T}
sensor.store_humidity,65,{T}
sensor.store_pm2_5,12,{T}
sensor.store_temperature_2,30,{T + 2}
number.boiler_target,80,{T}
binary_sensor.hall_smoke,on,{T + 3}
"""
HALL = {"node": "hall", "time": T + 3, "device_alarm": 1}


def test_an_entitys_name_gives_its_node_and_channel(saved):
    store = {"node": "store", "time": T, "temperature_c": 21.4, "humidity_pct": 65, "pm25_ugm3": 12}
    second = {"node": "store_2", "time": T + 2, "temperature_c": 30}
    assert load(saved(HOME_ASSISTANT)) == ([store, second, HALL], {})


def test_a_mapping_reads_only_its_rows_and_loses_no_others(saved):
    settings = """[[mappings]]
    files = "*.csv"
    only.entity_id = "sensor.store_temperature"
    node = "own"
    channels.temperature_c = "state"
    """
    rows, _ = load(saved(HOME_ASSISTANT), settings=settings)
    assert [row["temperature_c"] for row in rows if row["node"] == "own"] == [21.4] and HALL in rows
    assert max(row.get("temperature_c", 0) for row in rows) == 30
    with pytest.raises(InputError, match="has no column 'entity'"):
        load(saved(HOME_ASSISTANT), settings=settings.replace("entity_id", "entity"))


def test_only_and_refuse_choose_the_rows_of_a_wide_table(saved):
    path = saved(f"time,co_ppm,kind,quality\n{T},1,live,good\n{T + 1},900,test,good\n{T + 2},800,live,bad\n")
    rows, rejects = load(path, settings='[[mappings]]\nonly.kind = "live"\nrefuse.quality = "bad"')
    assert [row["co_ppm"] for row in rows] == [1] and rejects == {4: "the row is not used, because quality is bad"}


@pytest.mark.parametrize(
    "content",
    [
        f"time,device,type,value,unit\n{T},a,Temperature,77,°F\n{T},a,CO,2,ppm\n{T},a,lux,9,lx\n",
        f"timestamp;sensor;value\n{T};a/temperature;25\n{T};a/co;2\n",
    ],
)
def test_one_value_a_row(saved, content):
    assert load(saved(content)) == ([{"node": "a", "time": T, "temperature_c": 25, "co_ppm": 2}], {})


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ('"Date Time, GMT-05:00"', "11/05/26 09:30:00 AM"),
        ("Time (UTC+5:30)", "2026-11-05 20:00"),
        ("Time (Europe/Berlin)", "2026-11-05 15:30"),
        ("Time (GMT)", "2026-11-05 14:30"),
        ("Time (UTC-05:00)", "2026-11-05T14:30:00Z"),
    ],
)
def test_a_header_may_say_where_its_times_are(saved, header, cell):
    path = saved(f'#,{header},"Temp, °F (LGR S/N: 1, SEN S/N: 1)"\n1,{cell},77\n')
    settings = 'sites.default.time_zone = "Asia/Tokyo"\n[[mappings]]\nday_first = false'
    assert load(path, settings=settings) == ([{"node": "hall", "time": T, "temperature_c": 25}], {})


def test_an_error_proposes_a_mapping_that_reads_the_file(saved):
    path = saved('Zeit,"Wert ""Lager"" (°F)",Nr\n1793889000,77,1\n', "bms[1].csv")
    with pytest.raises(InputError) as raised:
        load(path)
    rows, _ = load(path, settings=str(raised.value).partition("\n\n")[2])
    assert rows == [{"node": "bms[1]", "time": T, "temperature_c": 25}]


def test_each_sheet_of_a_workbook_is_read_or_named(tmp_path):
    with Workbook(tmp_path / "log.xlsx") as book:
        pl.DataFrame({"Survey": ["by Ana"]}).write_excel(book, "Notes")
        pl.DataFrame({"time": [T], "Q7": [80]}).write_excel(book, "Cellar")
        for node in "ab":
            pl.DataFrame({"time": [T], "co_ppm": [1.5]}).write_excel(book, node)
    rows, rejects = load(tmp_path / "log.xlsx")
    assert rows == [{"node": node, "time": T, "co_ppm": 1.5} for node in "ab"] and "sheet 'Cellar'" in rejects[1]
    assert sum(hasattr(part, "reason") for part in read_frames([tmp_path / "log.xlsx"], Config())) == 1


OWN_COLUMNS = """
[[mappings]]
topic = "elsewhere"
site = "wrong"
channels = { co_ppm = "Rauch", smoke_pct_m = "not here" }
[[mappings]]
files = "bms-*.csv"
site = "north"
day_first = true
decimal = ","
time_zone = "Europe/Berlin"
paths = { node = "Melder", time = "Zeit" }
channels.smoke_pct_m = { path = "Rauch", scale = 0.001 }
channels.device_alarm = { path = "Status", alarm = ["Brand", 3] }
"""


def test_own_columns_go_through_a_mapping(saved):
    content = "Melder;Zeit;Rauch;Status\nm;05/11/2026 15:30;1.500;Ruhe\nm;05/11/2026 15:31;9.000;3\n"
    rows, _ = load(saved(content, "BMS-1.csv"), settings=OWN_COLUMNS)
    names = {"node": "m", "site": "north"}
    assert rows == [
        names | {"time": T, "smoke_pct_m": 1.5, "device_alarm": 0},
        names | {"time": T + 60, "smoke_pct_m": 9, "device_alarm": 1},
    ]
    with pytest.raises(InputError, match="may have the day or the month first"):
        load(saved(content, "other.csv"), settings=OWN_COLUMNS)


@pytest.mark.parametrize("channel", ["device_alarm", "smoke_pct_m", "co_ppm"])
@pytest.mark.parametrize("said", ["1", "0", "true", "No Alarm", "FIRE", "pre-alarm", "fault", "test", "unavailable"])
def test_a_mapped_column_says_what_the_same_key_of_a_message_does(saved, channel, said):
    settings = f'[[mappings]]\nfiles = "*"\nchannels.{channel} = "Zustand"'
    message = json_lines({"node": "m", "time": T, "Zustand": said})
    wide, long = f"node,time,Zustand\nm,{T},{said}\n", f"node,time,field,value\nm,{T},Zustand,{said}\n"
    files = saved(message, "m.jsonl"), saved(wide, "wide.csv"), saved(long, "long.csv")
    expected, *others = (as_messages("north", read_readings(file, configured(settings))) for file in files)
    assert len(expected) == 1 and others == [expected, expected]


@pytest.mark.parametrize(("listed", "said"), [('"01"', "01"), ("1", "01"), ('"01"', "1"), ("10", "10.00")])
def test_an_alarm_s_number_may_have_any_zeros_around_it(saved, listed, said):
    settings = f'[[mappings]]\nfiles = "*"\nchannels.device_alarm = {{path = "code", alarm = [{listed}]}}'
    messages = json_lines(*({"node": "m", "time": T + at, "code": code} for at, code in enumerate((said, "00"))))
    for file in saved(messages, "m.jsonl"), saved(f"node,time,code\nm,{T},{said}\nm,{T + 1},00\n", "m.csv"):
        read = as_messages("north", read_readings(file, configured(settings)))
        assert [json.loads(message)["device_alarm"] for message in read] == [True, False]


def test_a_bad_cell_costs_its_channel_and_a_bad_row_itself(saved):
    lines = [
        "node,time,room,temperature_c,smoke,co_ppm",
        f"a,{T},,nan,false,80",
        f",{T},,22,,1",
        "a,yesterday,,22,,1",
        f"a,{T},,22,,1,5",
        f'"a,{T},,22,,1',
        f"{'n' * 201},{T},,22,,1",
        f"a,{T},,,,",
        f"a,{T + 1},{'r' * 201},-127,true,#DIV/0!",
        "Total,,,4000,,900",
    ]
    rows, rejects = load(saved("\n".join(lines)))
    assert rows == [
        {"node": "a", "time": T, "temperature_c": inf, "co_ppm": 80, "device_alarm": 0},
        {"node": "a", "temperature_c": 22, "co_ppm": 1},
        {"node": "a", "time": T + 1, "temperature_c": -127, "co_ppm": inf, "device_alarm": 1},
    ]
    causes = {3: "no node", 4: "time", 5: "more cells", 6: "quotes", 7: "200", 8: "channel", 9: "left out", 10: "time"}
    assert rejects.keys() == causes.keys() and all(cause in rejects[line] for line, cause in causes.items())


@pytest.mark.parametrize(
    ("header", "mapping"), [("Temperature,TempUnit", ""), ("t,u", 'channels.temperature_c = {path="t", unit_path="u"}')]
)
def test_a_unit_may_stand_in_a_column_of_its_own(saved, header, mapping):
    path = saved(f"time,{header}\n{T},74.5,F\n{T + 1},23,°C\n{T + 2},24,\n{T + 3},70,furlong\n")
    rows, rejects = load(path, settings=f"[[mappings]]\n{mapping}")
    assert [row["temperature_c"] for row in rows] == [23.611, 23, 24, inf] and not rejects


@pytest.mark.parametrize("mark", "|;")
def test_another_separator_in_every_name_is_no_separator(saved, mark):
    rows, _ = load(saved("node,time,co_ppm\n" + "".join(f"l2{mark}07,{T + k},1\n" for k in range(30))))
    assert {row["node"] for row in rows} == {f"l2{mark}07"}


def test_a_vital_column_that_cannot_be_read_is_reported(saved):
    rows, rejects = load(saved(f"time,temperature_c,co_raw,temperature_max,label\n{T},22,512,30,calm\n"))
    assert [row["flags"] for row in rows] == [{"co_raw": "misnamed"}] and not rejects


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("node,time,lux\na,1,2\n", "line 1: no column is a known channel"),
        ("node,co_ppm\na,1\n", "line 1: there is no time column; it has 'node', 'co_ppm'"),
        (f"time,smoke\n{T},350\n", "line 2: 'smoke' has no unit"),
        (f"time,temp,temperature\n{T},1,2\n", "could each be temperature_c"),
        ("time,co_ppm\n05/11/2026 10:00,1\n", "line 2: '05/11/2026 10:00' in column 'time' may have the day"),
        (f"time,co\n,mV\n{T},1\n", "'co' cannot be read from the unit below it"),
        ("time,unit,co_ppm\n" + "".join(f"{T + n // 2},u{n % 2},1\n" for n in range(8)), "line 3: times repeat"),
        ("node,time,co_ppm\n", "holds no readings"),
        ('{"node": "a", "lux": 1}\n', "holds no readings; in line 1, no known channel"),
        ('[\n{"node": "a", "co_ppm": 1},\n', "line 2: neither one sound JSON document nor JSON Lines"),
        ('[\n{"node": "a"},\n{"node": "a",},\n{}\n]', "line 3: neither one sound JSON document nor JSON Lines (trail"),
        ("", "is empty"),
    ],
)
def test_an_ambiguous_file_gives_no_frames_and_says_why(saved, content, message):
    with pytest.raises(InputError) as raised:
        for part in read_frames([saved(content)], Config()):
            assert not hasattr(part, "readings")
    assert message in str(raised.value)


def test_a_bare_nan_in_a_document_costs_only_its_value(saved):
    messages = [{"node": "a", "time": T, "co_ppm": float("nan"), "temperature_c": 80}, {"node": "b", "co_ppm": 1}]
    expected = [{"node": "a", "time": T, "temperature_c": 80, "co_ppm": inf}, {"node": "b", "co_ppm": 1}]
    assert load(saved(json.dumps(messages, indent=2), "hall.json")) == (expected, {})


def test_a_command_names_the_room_of_the_readings_however_its_accent_is_stored(saved):
    room = {"room": "Cafe\u0301", "time": T}
    content = json_lines({"node": "a", "co_ppm": 1} | room, {"command": "inspect", "by": "Ana"} | room)
    frame, _ = read_frames([saved(content, "hall.jsonl")], Config())
    assert frame.readings.senders[0][1] == frame.requests[0].body.room == "Caf\u00e9"


def test_arrival_is_received_or_the_time_or_the_row_befores(saved):
    content = f"time,received,co_ppm\n{T},,0\n12,,1\n{T + 9},{T + 30},3\nbad,{T + 20},2\n"
    readings = read_readings(saved(content), Config())
    assert readings.values[:, 2].tolist() == [0, 1, 2, 3] and (readings.arrival_s - T).tolist() == [0, 0, 20, 30]
    assert str(readings.stamp_s.tolist()) == str([T + 0.0, 12.0, float("nan"), T + 9.0])
    assert read_readings(saved("time,co_ppm\n10,1\n0,1\n"), Config()).arrival_s.tolist() == [0, 10]


def clock_change_day(order, form):
    instants = [1_792_879_200 + step * 600 for step in range(150)]  # 25 October 2026 in Berlin: 25 hours
    rows = [(node, time_s) for time_s in instants for node in "ab"]
    local = [
        (node, f"{datetime.fromtimestamp(time_s, ZoneInfo('Europe/Berlin')):%F %T}", time_s) for node, time_s in rows
    ]
    if form == "csv":
        return "node,time,sequence,co_ppm\n" + "".join(f"{node},{text},{s},1\n" for node, text, s in order(local))
    return json_lines(*({"node": node, "time": text, "sequence": s, "co_ppm": 1} for node, text, s in order(local)))


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize("order", [list, reversed, lambda rows: sorted(rows, key=lambda row: row[0])])
def test_the_day_of_25_hours_loses_nothing(saved, small_blocks, order, form):
    rows, _ = load(saved(clock_change_day(order, form)), settings=BERLIN)
    assert len(rows) == 300 and all(row["time"] == row["sequence"] for row in rows)


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_the_repeated_hour_in_shuffled_rows_is_ambiguous(saved, form):
    content = clock_change_day(lambda rows: random.Random(1).sample(rows, len(rows)), form)
    with pytest.raises(InputError, match=r"line \d+: .* came twice"):
        load(saved(content), settings=BERLIN)


def test_an_operators_night(saved):
    reading = {"node": "a", "site": "north", "co_ppm": 1}
    maintain = {"command": "maintenance", "site": "north", "room": "a", "by": "Ana", "until": "2026-11-05T15:00:00Z"}
    content = json_lines(
        reading | {"time": T},
        reading | {"time": T + 20},
        maintain | {"time": T + 10},
        {"date": "2026-11-05", "site": "north", "wind_mean_m_s": 3, "received": T + 20},
        reading | {"time": T + 20},
        {"command": "close", "by": "Ana"},
    )
    reject, *frames = read_frames([saved(content.encode() + b"\xff\xfe\n", "night.jsonl")], Config())
    assert reject.source.endswith("night.jsonl:6") and "incident" in reject.reason
    assert frames.pop(0).source.endswith(":7")
    summary = [(len(f.readings), [type(r.body) for r in f.requests], f.watermark_s - T) for f in frames]
    assert summary == [(1, [Maintain], 10), (1, [SiteFactors], 20), (1, [], 20)]


def test_gateways_own_messages_in_a_file(saved):
    settings = 'mappings = [{topic = "a", preset = "chirpstack-4"}, {topic = "b", preset = "telegraf"}]'
    names = "chirpstack-v4-status", "chirpstack-v4-up-history", "telegraf-kafka"
    path = saved(json_lines(*map(sample, names), {"node": "plain", "time": T + 1, "co_ppm": 1}))
    rows, rejects = load(path, settings=settings)
    assert len(rows) == 4 and rows[0]["battery_pct"] == 62.5 and not rejects
    stamp_s = read_readings(path, configured(settings)).stamp_s
    assert [time_s - T for time_s in stamp_s.tolist() if not isnan(time_s)] == [
        0,
        -3600,
        1,
    ]  # history came with its uplink
    assert len(read_readings(GATEWAYS / "chirpstack-v4-up.json", configured(settings))) == 1


@settings(max_examples=30)
@given(st.randoms(use_true_random=True), st.sampled_from([1, 10, 1000]), st.booleans())
def test_files_merge_in_order_of_arrival_with_ties_in_file_order(tmp_path, small_blocks, rng, spread_s, in_order):
    rows = [(rng.choice(["north", "south"]), T + rng.randrange(spread_s)) for _ in range(rng.randrange(2, 250))]
    rows = [("quiet", T - 1), *(sorted(rows, key=lambda row: row[1]) if in_order else rows)]
    messages = [{"site": site, "node": "a", "time": time, "co_ppm": n} for n, (site, time) in enumerate(rows)]
    half, first, second = len(rows) // 2, tmp_path / "a.csv", tmp_path / "b.jsonl"
    first.write_text("\n".join(",".join(map(str, row)) for row in [messages[0], *map(dict.values, messages[:half])]))
    second.write_text(json_lines(*messages[half:]))
    seen, watermarks = {}, {}
    for frame in read_frames([first, second], Config()):
        arrival_s, before_s = frame.readings.arrival_s, watermarks.get(frame.site, 0)
        assert len(arrival_s) <= 16 and (before_s <= arrival_s).all() and (arrival_s <= frame.watermark_s).all()
        assert frame.watermark_s >= before_s
        seen.setdefault(frame.site, []).extend(frame.readings.values[:, 2].tolist())
        watermarks[frame.site] = frame.watermark_s
    ordered = sorted(messages, key=lambda message: message["time"])
    assert seen == {site: [m["co_ppm"] for m in ordered if m["site"] == site] for site, _ in rows}
    assert set(watermarks.values()) == {ordered[-1]["time"]}


PIECES = [
    *',,,;\t"\n\n\r #{}[]:-.\0é',
    *("node", "time", "co_ppm", "smoke", "_field", "_value", ",result,table,", "received", "date", "°F", "true"),
    *(
        "1",
        "1,5",
        "1e999",
        "nan",
        str(T),
        "9" * 30,
        "2026-10-25 02:30",
        "0001-01-01",
        "13/13/13",
        "10:00",
        "46331.12345",
    ),
]
HEADS = [
    "",
    "node,time,co_ppm\n",
    "time;smoke;received\n",
    f"time,co_ppm,date\n{T},1,",
    '{"node":"a","co_ppm":1,"time":',
]


@pytest.mark.filterwarnings("error")
@settings(max_examples=250)
@given(st.sampled_from(HEADS), st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_file_gives_readings_or_a_sentence(saved, head, pieces):
    try:
        rows, _ = load(saved(head + "".join(pieces)), settings=BERLIN)
    except InputError as error:
        assert "hall.csv" in str(error)
    else:
        assert rows and all(row["node"] for row in rows)
