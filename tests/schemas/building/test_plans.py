from io import BytesIO
from math import isfinite

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from schemas.building.plans import load_plan
from tests.schemas.building.sites import SVG, box, geojson, load

SHEET = "node,room,storey,x,y\na,A,G,50,50\nb,B,G,150,50\nc,C,G,250,150\nd,D,G,600,400\n"
# A and B share a wall, C meets B at a corner only, and D stands alone.
BOXES = {"A": (0, 0, 99, 100), "B": (101, 0, 200, 100), "C": (200, 100, 300, 200), "D": (500, 300, 1000, 500)}
STOREY = 'storeys.G = {plan = "g.svg", outlines = "g.json", width_m = 100}'


def outlines(move=lambda x, y: (x, y), **options):
    return geojson({room: [[move(*point) for point in box(*edges)[0]]] for room, edges in BOXES.items()}, **options)


def degrees(x, y):
    return 13.4 + x * 1.4756e-6, 52.5 - y * 0.8983e-6


def picture(kind, **options):
    file = BytesIO()
    Image.new("L", (60, 40)).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("storey", "drawn"),
    [
        (STOREY, outlines()),
        (STOREY, outlines(lambda x, y: (x, -y), key="Raumname")),
        (STOREY.replace("}", ", bounds = [0, 0, 100, 50]}"), outlines(lambda x, y: (x / 10, 50 - y / 10))),
        (STOREY.replace("width_m = 100", f"bounds = {[*degrees(0, 500), *degrees(1000, 0)]}"), outlines(degrees)),
    ],
    ids=["own units", "traced in QGIS", "metres from CAD", "degrees"],
)
def test_outlines_and_nodes_meet_on_the_picture(tmp_path, storey, drawn):
    site, errors, warnings = load(tmp_path, storey, devices_csv=SHEET, g_svg=SVG, g_json=drawn)
    plan = load_plan(site, "G")
    assert (plan.picture.media_type, plan.width, plan.height) == ("image/svg+xml", 1000, 500) and not errors + warnings
    for room, edges in BOXES.items():
        assert plan.outlines[room].bounds == pytest.approx(edges, abs=0.01)
    assert plan.positions["c"] == (250, 150)
    assert (site.node("c").x_m, site.node("c").y_m) == pytest.approx((25, 15), abs=0.01)
    assert site.neighbours() == {"A": {"B"}, "B": {"A"}}


def test_outlines_alone_make_a_plan_and_give_rooms_their_storey(tmp_path):
    site, errors, _ = load(tmp_path, 'storeys.G.outlines = "g.json"', g_json=outlines(degrees))
    plan = load_plan(site, "G")
    assert (plan.width, plan.height) == pytest.approx((100, 50), abs=0.01) and not errors
    assert plan.centre("D") == pytest.approx((75, 40), abs=0.01)
    assert {name: room.storey for name, room in site.rooms.items()} == dict.fromkeys(BOXES, "G")


def test_a_room_drawn_on_two_storeys_joins_them(tmp_path):
    upper = geojson({"B": box(0, 0, 100, 100), "Up": box(100, 0, 200, 100)})
    written = 'storeys.G.outlines = "g.json"\nstoreys.U.outlines = "u.json"'
    site, _, _ = load(tmp_path, written, g_json=outlines(), u_json=upper)
    assert site.neighbours()["B"] == {"A", "Up"} and site.room("Up").storey == "U"


def test_the_centre_of_a_ring_is_on_the_ring(tmp_path):
    ring = geojson({"Mall": box(0, 0, 100, 100) + box(20, 20, 80, 80)})
    plan = load_plan(load(tmp_path, 'storeys.G.outlines = "g.json"', g_json=ring)[0], "G")
    assert plan.outlines["Mall"].contains(shapely.Point(plan.centre("Mall"))) and plan.path("Mall").count("Z") == 2


def test_sizes_are_those_that_a_browser_shows(tmp_path):
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    for content, expected in [
        (picture("PNG"), ("image/png", 60, 40)),
        (picture("JPEG", exif=turned), ("image/jpeg", 40, 60)),
        (SVG.replace('viewBox="0 0 1000 500"', 'width="2in" height="72pt"'), ("image/svg+xml", 192, 96)),
    ]:
        plan = load_plan(load(tmp_path, 'storeys.G.plan = "g.img"', g_img=content)[0], "G")
        assert (plan.picture.media_type, plan.width, plan.height) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"g_svg": "%PDF-1.7"}, "is not SVG, PNG or JPEG"),
        ({"g_svg": SVG[:-9]}, "is a damaged SVG"),
        ({"g_svg": picture("PNG")[:-20]}, "is damaged"),
        ({"g_svg": "<svg/>"}, "must begin with <svg xmlns"),
        ({"g_svg": SVG.replace('viewBox="0 0 1000 500"', 'width="100%"')}, "has no size"),
        ({"g_json": "{"}, "is not JSON"),
        ({"g_json": "[1]"}, "is not a GeoJSON FeatureCollection"),
        ({"g_json": geojson({"X": box(0, 0, 1, 1)}, key="layer")}, "no polygon with a property 'room'"),
        ({"g_json": geojson({"A": [[[0, 0], [1]]], "B": box(*BOXES["B"])})}, "feature 1: the outline of 'A'"),
        ({"g_json": outlines(degrees)}, "needs bounds"),
        ({"g_json": outlines(lambda x, y: (9 * x, 9 * y))}, "leave the plan"),
        ({"g_json": outlines().replace('"A"', '"a"')}, "there is no room 'a'; did you mean 'A'?"),
        ({"devices_csv": SHEET + "e,D,G,5000,1"}, "the nodes 'e' lie outside the plan"),
        ({"devices_csv": SHEET.replace(",G,", ",Ground,")}, "no room is on storey 'G'"),
    ],
)
def test_a_flawed_plan_is_named_and_stops_nothing(tmp_path, files, message):
    site, errors, _ = load(tmp_path, STOREY, **{"devices_csv": SHEET, "g_svg": SVG, "g_json": outlines()} | files)
    assert message in errors and site.node("a").room == "A"


def test_outlines_with_no_picture_have_north_up(tmp_path):
    plan = load_plan(load(tmp_path, 'storeys.G.outlines = "g.json"', g_json=outlines())[0], "G")
    assert plan.centre("D") == (750, 100)


NUMBERS = st.sampled_from([0, 1, 50, 500, -3, 1e-9, 1e11, 1e300, float("nan")])
RINGS = st.lists(st.lists(st.lists(NUMBERS, min_size=2, max_size=3), max_size=6), max_size=2)
JUNK = st.recursive(NUMBERS | st.none() | st.just("A"), st.lists, max_leaves=5)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from("ABC"), RINGS | JUNK), st.sampled_from([SVG, "none"]))
def test_no_geometry_keeps_the_settings_from_loading(tmp_path_factory, shapes, drawn):
    files = {"devices_csv": SHEET, "g_svg": drawn, "g_json": geojson(shapes)}
    site, errors, _ = load(tmp_path_factory.mktemp("site"), STOREY, **files)
    plan = load_plan(site, "G")
    assert plan.outlines or errors
    assert all(plan.path(room) and isfinite(sum(plan.centre(room))) for room in plan.outlines)
