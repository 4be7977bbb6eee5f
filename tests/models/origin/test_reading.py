import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from models.origin.cases import locations, read_cases
from models.origin.cells import even_edges, resampling
from models.origin.grids import read_grid
from models.origin.pictures import parse_corners, read_picture
from models.origin.rooms import Room, parse_room
from models.origin.scenes import read_scene
from schemas.errors import InputError
from tests.models.origin.walls import grid_paths, picture_of, write_grid

HEIGHTS, DISTANCES = np.arange(3.875, 0, -0.25), np.arange(0.125, 5, 0.25)


@given(st.lists(st.floats(0.1, 1), min_size=2, max_size=60), st.integers(2, 30))
def test_resampling_averages_and_keeps_the_total_of_finer_cells(widths, count):
    edges = np.r_[0, np.cumsum(widths)] / sum(widths)
    matrix = resampling(edges, count)
    assert (matrix >= 0).all() and np.allclose(matrix.sum(axis=1), 1)
    if len(widths) >= count:
        assert np.allclose(matrix.mean(axis=0), np.diff(edges))


def test_coarse_cells_are_interpolated():
    assert resampling(even_edges(2), 4) @ [0, 4] == pytest.approx([0, 1, 3, 4])


def test_a_grid_reads_the_same_finer_in_another_order_and_in_centimetres(case, tmp_path):
    fine = np.kron(case.deposits[0], np.ones((2, 5)))[::-1, ::-1]
    grid = read_grid(write_grid(tmp_path / "a.csv", fine, np.arange(6.25, 400, 12.5), np.arange(497.5, 0, -5)))
    assert grid.deposits == pytest.approx(case.deposits[0])
    assert (grid.width, grid.height) == (500, 400)


def test_values_on_the_corners_of_cells_span_the_wall(tmp_path):
    heights, distances = np.linspace(0, 4, 41), np.linspace(0, 5, 51)
    grid = read_grid(write_grid(tmp_path / "a.csv", np.add.outer(heights, distances), heights, distances))
    assert (grid.width, grid.height) == (5, 4)
    assert grid.deposits == pytest.approx(np.add.outer(HEIGHTS, DISTANCES), abs=0.03)


def test_a_grid_from_a_european_spreadsheet(case, runs, tmp_path):
    (tmp_path / "a.csv").write_text(grid_paths(runs)[0].read_text().replace(",", ";").replace(".", ","))
    assert read_grid(tmp_path / "a.csv").deposits == pytest.approx(case.deposits[0])


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda lines: lines[1:], "first row must be height_m"),
        (lambda lines: lines[:3], "at least 4"),
        (lambda lines: lines[:-5], "cover the wall"),
        (lambda lines: [*lines, lines[-1]], "must all differ"),
        (lambda lines: [*lines[:-1], "," + lines[-1].split(",", 1)[1]], "line 17: column height_m needs a number"),
        (lambda lines: [*lines[:-1], lines[-1].rsplit(",", 1)[0] + ",-1"], "line 17: column 4.875 is negative"),
    ],
)
def test_a_faulty_grid_is_refused(runs, tmp_path, spoil, complaint):
    (tmp_path / "a.csv").write_text("\n".join(spoil(grid_paths(runs)[0].read_text().splitlines())))
    with pytest.raises(InputError, match=complaint):
        read_grid(tmp_path / "a.csv")


def test_grids_must_have_the_rooms_shape(runs):
    with pytest.raises(InputError, match="spans 5 x 4, but"):
        read_scene(grid_paths(runs), Room(6, 4, 3))


@pytest.mark.parametrize("text", ["5x5", "5x5x0", "5x-5x4", "5xnanx4", "5x5xinf", "large"])
def test_a_faulty_room_is_refused(text):
    with pytest.raises(InputError, match="--room"):
        parse_room(text)


@pytest.fixture
def picture(case):
    return picture_of(case.deposits[0])


def cells_of(picture):
    return np.asarray(picture).reshape(16, 15, 20, 15).mean(axis=(1, 3)) / 255


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "I;16"])
def test_every_kind_of_png_reads_alike(picture, tmp_path, mode):
    deep = Image.fromarray(np.asarray(picture).astype(np.uint16) * 257)
    (deep if mode == "I;16" else picture.convert(mode)).save(tmp_path / "a.png")
    assert read_picture(tmp_path / "a.png") == pytest.approx(cells_of(picture), abs=1e-3)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_large_turned_photograph_in_perspective_is_put_straight(picture, tmp_path, name):
    # Each pixel of the photograph shows this point of the wall.
    to_wall = np.array([[0.2, 0.01, -60], [-0.008, 0.21, -35], [6e-5, 3e-5, 1]])
    photograph = picture.transform((2400, 1800), Image.Transform.PERSPECTIVE, to_wall.ravel()[:8].tolist())
    corners = np.array([[0, 0, 1], [300, 0, 1], [300, 240, 1], [0, 240, 1]]) @ np.linalg.inv(to_wall).T
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photograph.transpose(Image.Transpose.ROTATE_90).save(tmp_path / name, exif=exif, compress_level=1)
    assert read_picture(tmp_path / name, corners[:, :2] / corners[:, 2:]) == pytest.approx(cells_of(picture), abs=0.015)


@pytest.mark.parametrize("text", ["0,0 9,0 9,9", "0,0 9,9 9,0 0,9", "0,0 0,9 9,9 9,0", "0,0 9,0 9,nan 0,9", "top"])
def test_faulty_corners_are_refused(text):
    with pytest.raises(InputError, match="--left-corners"):
        parse_corners(text, "--left-corners")


def test_faulty_pictures_are_refused(picture, tmp_path):
    path = tmp_path / "a.jpg"
    picture.save(path)
    with pytest.raises(InputError, match="outside the picture's 300 x 240"):
        read_picture(path, parse_corners("0,0 400,0 400,240 0,240", ""))
    for content in path.read_bytes()[:2000], b"soot":
        path.write_bytes(content)
        with pytest.raises(InputError, match="cannot be read as a PNG or JPEG"):
            read_picture(path)
    picture.resize((8, 8)).save(path)
    with pytest.raises(InputError, match="8 x 8 pixels"):
        read_picture(path)


def test_mirror_images_and_repeats_share_a_location(cases):
    chosen = [cases[f"case_{number:03}"] for number in (94, 98, 14, 24, 1)]
    assert locations(chosen).tolist() == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("case,room_x_m\na,5", "lacks the columns room_y_m"),
        ("case,room_x_m,room_y_m,room_z_m,fire_x_m,fire_y_m\na,5,5,4,1,4", "line 2: the fire must be in the room"),
        ("case,room_x_m,room_y_m,room_z_m,fire_x_m,fire_y_m\na,5,,4,1,1", "line 2: a room measures"),
    ],
)
def test_a_faulty_list_of_cases_is_refused(tmp_path, table, complaint):
    (tmp_path / "cases.csv").write_text(table)
    with pytest.raises(InputError, match=complaint):
        read_cases(tmp_path)
