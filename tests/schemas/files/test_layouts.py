"""Tables as loggers and building systems export them."""

import pytest

from schemas.errors import InputError
from tests.schemas.inputs import SAMPLE_S, load

AT = "2026-11-05 14:30:00"


def temperatures(path):
    rows, rejects = load(path)
    assert not rejects and {row["time"] for row in rows} == {SAMPLE_S}
    return {row["node"]: row.get("temperature_c") for row in rows}


@pytest.mark.parametrize(
    "content",
    [
        f"Time,Store Temperature (°C),Shop 2 Temp (°F),Store Humidity (%)\n{AT},25,140,65",
        f"Time,Store.temperature,Shop 2.temperature\n{AT},25,60",
        f"Time,Temperature Store (°C),Temperature Shop 2 (°C)\n{AT},25,60",
        f"Time,temperature {{room=Store}},temperature {{room=Shop 2}}\n{AT},25,60",
        f"Time,Store (°C),Shop 2 (°C),Setpoint (°C),Dew Point (°C)\n{AT},25,60,21,9",
        f"Time,Store,Shop 2\n{AT},25 °C,\n{AT},,140 °F",
        f"Time,Store,Shop 2\n,°C,°F\n{AT},25,140",
        f"Time,Store Temp,Shop 2 Temp,Supply Air Temp\n{AT},25,60,70",
        f"time,room,temperature\n{AT},Store,25\n{AT},Shop 2,60",
        f"time,location,sensor,value,unit\n{AT},Store,temperature,77,°F\n{AT},Shop 2,temperature,60,°C",
        f"time,sensor,value,unit\n{AT},Store,25,°C\n{AT},Store,65,%\n{AT},Shop 2,140,°F",
        f"Timestamp,Point Name,Value,Units\n{AT},Store Temp,25,°C\n{AT},Shop 2 Temp,140,°F",
    ],
)
def test_each_place_is_a_node(saved, content):
    assert temperatures(saved(content)) == {"Store": 25, "Shop 2": 60}


def test_a_plain_column_does_not_hide_those_that_name_a_place(saved):
    rows, _ = load(saved(f"Time,Temperature,Kitchen Temperature,Attic Smoke Alarm\n{AT},21,90,on"))
    found = {row["node"]: (row.get("temperature_c"), row.get("device_alarm")) for row in rows}
    assert found == {"hall": (21, None), "Kitchen": (90, None), "Attic": (None, 1)}


@pytest.mark.parametrize(
    "content",
    [
        "Datum;Uhrzeit;Temperatur [°C]\n05.11.2026;14:30:00;25,0",
        f"Fecha y hora,Temperatura (°C)\n{AT},25",
        f"时间,温度(℃)\n{AT},25",
        f"Date,Temperature_Celsius(℃),DPT(℃)\n{AT},25,9",
        f"time,T (°C),CO (ppm)\n{AT},25,1",
        f"time,Max Temp (°C),CO (ppm)\n{AT},25,1",
        f"time,Room Temp,Humidity\n{AT},25,40",
        "Date,Time,AM/PM,Temperature\n2026-11-05,2:30:00,PM,25",
        "Time,Temperature\n2026-11-05 2:30:00 p. m.,25",
        '#,Date,"Time, GMT+01:00",Temp\n1,2026-11-05,03:30:00 PM,25',
        "Date-Time (PST/PDT),Temperature\n2026-11-05 06:30,25",
        "Time (UTC\N{MINUS SIGN}05:00),Temperature\n2026-11-05 09:30,25",
        "Time EST,Temperature\n2026-11-05 09:30,25",
        "Time (CEST),Temperature\n2026-11-05 16:30,25",
        "Time (Etc/GMT+5),Temperature\n2026-11-05 09:30,25",
        "Time [Europe/Berlin],Temperature\n2026-11-05 15:30,25",
        "Time,Time Zone,Temperature\n2026-11-05 15:30,Europe/Berlin,25",
        "Time zone: GMT+01:00\n\nTime,Temperature\n2026-11-05 15:30,25",
        f"Name;Long;Lat;Module\nx;1;2;in\nTimestamp;Temperature;Humidity;CO2\n{AT};25;45;500",
    ],
)
def test_a_loggers_own_words_and_times_are_read(saved, content):
    assert temperatures(saved(content)) == {"hall": 25}


def test_a_loggers_threshold_is_no_alarm(saved):
    rows, _ = load(saved(f"Time,Celsius(°C),High Alarm,Low Alarm,Temp Alarm Hi\n{AT},25,100,0,60"))
    assert rows == [{"node": "hall", "time": SAMPLE_S, "temperature_c": 25}]


def test_a_count_of_rows_names_no_nodes(saved):
    rows, _ = load(saved(f"Serial,Time,Temperature\n1,{AT},25\n2,2026-11-05 14:31:00,25"))
    assert [row["node"] for row in rows] == ["hall", "hall"]


def test_a_zone_with_several_meanings_is_refused(saved):
    with pytest.raises(InputError, match="IST, which names several time zones"):
        load(saved(f"Time (IST),Temperature\n{AT},25"))


def test_several_zones_in_a_column_are_refused(saved):
    with pytest.raises(InputError, match="names several zones"):
        load(saved(f"Time,TZ,Temperature\n{AT},Europe/Berlin,25\n{AT},Asia/Tokyo,25"))
