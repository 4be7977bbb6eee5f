import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.building.flaws import SimilarNames
from schemas.config.loading import load_and_review, load_config
from schemas.config.sites import Node, Room
from schemas.errors import InputError
from tests.schemas.building.sites import load

CLEAN = """node,room,storey,zone,ceiling_m,neighbours,directions,profile,label,x_m,y_m
007,1.10,1,East,3.5,Grill;Bank,Gas bottles,,By the door,12.5,4
008,1.10,1,East,3.5,Grill;Bank,Gas bottles,,,14,4
009,Grill,1,East,4.25,,,kitchen,,,
010,Bank,-1,West,3,,,car-park,,,
"""
AS_SAVED = """\ufeffNorth Mall device schedule;;;;;;;;;;;
Revision C;;;;;;;;;;;
;;;;;;;;;;;
Floor;Device ID;Room name;Fire Zone;Ceiling height (mm);Adjacent rooms;Hazards;Profile;Description;X [m];Y [m];Cable
1;007;1.10;;;Grill, Bank;;;By  the door;12,5;4;red
;008 ;1.10;East;3500;;Gas bottles;-;;14;4;red
;;;;;;;;;;;
Floor;Device ID;Room name;Fire Zone;Ceiling height (mm);Adjacent rooms;Hazards;Profile;Description;X [m];Y [m];Cable
1;009;Grill;East;4,25 m;n/a;;Kitchen;;;;red
-1;010;Bank;West;3000;;;Car park;;;;red
""".replace("\n", "\r\n")


@pytest.mark.parametrize("sheet", [CLEAN, AS_SAVED])
def test_a_sheet_gives_rooms_and_nodes_however_it_was_saved(tmp_path, sheet):
    site, errors, warnings = load(tmp_path, devices_csv=sheet)
    assert site.rooms == {
        "1.10": Room(storey="1", zone="East", ceiling_m=3.5, neighbours=("Grill", "Bank"), directions="Gas bottles"),
        "Grill": Room("kitchen", storey="1", zone="East", ceiling_m=4.25),
        "Bank": Room("car-park", storey="-1", zone="West", ceiling_m=3),
    }
    assert site.nodes == {
        "007": Node("1.10", label="By the door", x_m=12.5, y_m=4),
        "008": Node("1.10", x_m=14, y_m=4),
        "009": Node("Grill"),
        "010": Node("Bank"),
    }
    assert not errors + warnings


def test_the_settings_go_before_the_sheet_key_by_key(tmp_path):
    written = 'rooms.Grill = {profile = "standard", neighbours = ["Bank"]}\nnodes.007.interval_s = 60'
    site, _, _ = load(tmp_path, written, devices_csv=CLEAN)
    assert site.room("Grill") == Room(storey="1", zone="East", ceiling_m=4.25, neighbours=("Bank",))
    assert site.node("007") == Node("1.10", interval_s=60, label="By the door", x_m=12.5, y_m=4)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("007,Bank", "line 6: the node '007' is also in line 2, which counts"),
        ("7,Bank", "'007' and '7' count as two nodes"),
        ("011,grill,1", "'Grill' and 'grill' count as two rooms"),
        ("011,Shop,1,east", "'East' and 'east' count as two zones"),
        ("011,Bank,,North", "the room 'Bank' has the zone 'North' here and 'West' in line 5"),
        ("011,Shop,1,,high", "line 6: 'high' in column 'ceiling_m' is not a number"),
        ("011,Shop,1,,3200", "'3200' in column 'ceiling_m' is out of range"),
        ("011,Shop,1,,,Gril", "unknown neighbour 'Gril'; did you mean 'Grill'?"),
        ("011,Shop,1,,,,,bakery", "must be one of standard, kitchen"),
        ("011,Shop,1,,,,,,,5", "only half of a position"),
        ("7.00457E+15,Bank", "was rounded by the spreadsheet"),
    ],
)
def test_a_flaw_is_named_and_costs_no_other_row(tmp_path, row, message):
    site, errors, _ = load(tmp_path, devices_csv=CLEAN + row)
    assert message in errors
    assert site.node("007").room == "1.10" and site.room("Bank").zone == "West"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",Stairs,1", "no node is listed in 'Stairs'"),
        ("011,,1", "the node '011' has no room"),
        ("011,Shop", "no storey is given for 'Shop'"),
        ("011,Grilll,1", "'Grill' and 'Grilll' are one letter apart"),
        ("Second floor", "is taken for a heading"),
    ],
)
def test_what_may_be_meant_is_a_warning(tmp_path, row, message):
    _, errors, warnings = load(tmp_path, devices_csv=CLEAN + row)
    assert message in warnings and not errors


def test_one_name_on_two_storeys_never_sends_anyone_to_the_wrong_one(tmp_path):
    sheet = "node,room,level\na,WC,L1\nb,WC,L2\nc,WC,L2\n"
    site, errors, _ = load(tmp_path, 'rooms.WC.profile = "sensitive"', devices_csv=sheet)
    assert [site.room(site.node(node).room).storey for node in "abc"] == ["L1", "L2", "L2"]
    assert site.room("WC (L2)").profile == "sensitive" and errors.count("give each its own name") == 1


def test_every_hazard_of_a_room_is_kept(tmp_path):
    site, errors, _ = load(tmp_path, devices_csv="node,room,access,hazards\na,Store,Stair 2,Gas\nb,Store,,Acid\n")
    assert site.room("Store").directions == "Stair 2. Gas. Acid" and not errors


def test_one_sheet_may_serve_several_sites(tmp_path):
    site, _, _ = load(tmp_path, devices_csv="site,node,room\nNorth,a,Bank\nSouth,b,Grill\n")
    assert list(site.nodes) == ["a"]


def test_only_a_sheet_that_cannot_be_read_stops_the_service(tmp_path, caplog):
    with pytest.raises(InputError, match="name one column 'node'; there are 'thing', 'room'"):
        load(tmp_path, devices_csv="thing,room\na,Bank\n")
    load(tmp_path, 'storeys.1.plan = "gone.svg"', devices_csv=CLEAN + "007,Bank")
    assert len(load_config(tmp_path / "site.toml").site("north").nodes) == 4
    assert "the node '007' is also in line 2" in caplog.text and "1 more" in caplog.text


@pytest.mark.parametrize("value", ["2", '"L2"'])
def test_a_floor_that_is_no_table_is_answered_with_storey(tmp_path, value):
    with pytest.raises(InputError, match=r'rooms\.a\.floor: .* write storey = "L?2"'):
        load(tmp_path, f"rooms.a.floor = {value}")


@pytest.mark.parametrize(
    ("top", "error", "warning"),
    [
        ('webhooks = [{name = "w", url_env = "U", sites = ["North"]}]', "site 'North'", ""),
        ('webhooks = [{name = "w", url_env = "U", sites = ["nroth"]}]', "did you mean 'north'?", ""),
        ('webhooks = [{name = "w", url_env = "U", sites = ["south"]}]', "", "site 'south'"),
        ('webhooks = [{name = "w", url_env = "U", sites = ["north"]}]', "", ""),
        ('mappings = [{site = "North"}]', "'north' and 'North' count as two sites", ""),
        ('mqtt = [{url = "mqtt://127.0.0.1", site = "North", preset = "tasmota"}]', "count as two sites", ""),
        ('mappings = [{room = "Bank"}]\nsites.default.rooms.bank = {}', "did you mean 'bank'?", ""),
    ],
)
def test_a_name_that_would_match_nothing_is_found(tmp_path, top, error, warning):
    _, errors, warnings = load(tmp_path, top=top)
    assert (error in errors, warning in warnings, bool(errors), bool(warnings)) == (
        True,
        True,
        bool(error),
        bool(warning),
    )


def test_rooms_need_no_entry_without_a_sheet(tmp_path):
    (tmp_path / "site.toml").write_text('sites.a.rooms.b = {profile = "kitchen", neighbours = ["shop-7"]}')
    assert [flaw.certain for flaw in load_and_review(tmp_path / "site.toml")[1]] == [False]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("abcdefgh", min_size=6, max_size=12), st.data())
def test_any_one_slip_in_a_word_is_found_but_not_another_number(word, data):
    at = data.draw(st.integers(0, len(word) - 2))
    head, tail = word[:at], word[at + 2 :]
    slips = (
        head + "z" + word[at:],
        head + word[at + 1 :],
        head + "z" + word[at + 1 :],
        head + word[at + 1] + word[at] + tail,
    )
    names = SimilarNames([f"{word} 1"])
    assert all(names.like(f"{slip.upper()}-01") == [f"{word} 1"] for slip in slips)
    assert not names.like(f"{word} 2")


@pytest.mark.parametrize("kind", ["webhooks", "contacts"])
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('zones = ["east"]', "takes the zone 'east', which has no room at its sites; did you mean 'East'?"),
        ('storeys = ["Roof"]', "takes the storey 'Roof'"),
        ('zones = ["East"], sites = ["default"]', "takes the zone 'East'"),
        ('zones = ["West"], storeys = ["1"]', "takes no room, since none is in both"),
        ('zones = ["East"], storeys = ["1"]', ""),
    ],
)
def test_a_filter_that_no_room_passes_is_a_mistake(tmp_path, kind, keys, message):
    _, errors, _ = load(tmp_path, top=f'{kind} = [{{name = "w", url_env = "U", {keys}}}]', devices_csv=CLEAN)
    assert message in errors and bool(errors) == bool(message)


def test_a_workbook_gives_its_numbers_as_names(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "devices.xlsx") as book:
        sheet = book.add_worksheet()
        rows = ["Devices"], [], ["Sensor", "Room", "Level", "Ceiling (ft)", "Neighbors"], [10001, 101, 0, 10, 102]
        for line, row in enumerate([*rows, [10002, 102, -1]]):
            sheet.write_row(line, 0, row)
    site, errors, _ = load(tmp_path, 'devices = "devices.xlsx"')
    assert site.nodes == {"10001": Node("101"), "10002": Node("102")} and not errors
    assert site.rooms == {"101": Room(storey="0", ceiling_m=3.048, neighbours=("102",)), "102": Room(storey="-1")}


def test_storeys_are_numbers_however_they_were_typed(tmp_path):
    site, errors, _ = load(tmp_path, devices_csv="node,room,floor\na,A,1.0\nb,B,1\nc,C,\N{MINUS SIGN}1\n")
    assert site.storey_names() == ["1", "-1"] and not errors
