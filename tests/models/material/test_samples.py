import pytest

from models.material.samples import choose_columns, read_rows, read_samples
from models.material.training import train_material
from schemas.errors import InputError
from schemas.files.tables import read_table

TEXT = """Date,Sensor_ID,CO_Room,H2_Room,spare,note,Fuel
2027-01-02T10:00:00Z,8,1.5,0.1,,lit,Wood
2027-01-02T10:00:10Z,8,2.5,0.2,,,wood
2027-01-02T10:00:20Z,9,3.5,,,,Wood
2027-01-02T10:00:30Z,9,4.5,0.4,,,
2027-01-02T10:00:40Z,9,5.5,0.5,,,Background
2027-01-02T10:00:50Z,9,6.5,0.6,,,cable
"""
COLUMNS = {"co_ppm": "co_room", "h2_room": "h2_room"}


@pytest.fixture
def table(tmp_path):
    def read(text=TEXT):
        (tmp_path / "table.csv").write_text(text)
        return read_table(tmp_path / "table.csv")

    return read


def test_only_measurements_are_used_by_default(table):
    assert list(choose_columns(table(), (), ["Fuel"])) == ["co_room", "h2_room"]


def test_a_channel_is_recognised_however_it_is_spaced(table):
    assert list(choose_columns(table("CO ppm,fuel\n1,wood\n"), (), ["fuel"])) == ["co_ppm"]


def test_a_mistyped_cell_is_reported_and_does_not_cost_its_column(table):
    mistyped = table(TEXT.replace("2.5", "2.S"))
    with pytest.raises(InputError, match=r"line 3.*2\.S"):
        read_samples(mistyped, "fuel", choose_columns(mistyped, (), ["fuel"]))


def test_a_renamed_column_is_found_under_either_name(table):
    assert choose_columns(table(), ["CO_Room=co_ppm", "H2_Room"], ["fuel"]) == COLUMNS
    assert read_rows(table("h2_room,co_ppm\n2,1\n"), COLUMNS).tolist() == [[1, 2]]
    assert read_rows(table("h2_room,co_room\n2,1\n"), COLUMNS).tolist() == [[1, 2]]


def test_keeps_complete_labelled_rows_under_one_spelling(table):
    samples = read_samples(table(), "Fuel", COLUMNS, ignore=["background"], position="Sensor_ID", known=["Cable"])
    assert samples.labels.tolist() == ["Wood", "Wood", "Cable"]
    assert samples.rows[:, 0].tolist() == [1.5, 2.5, 6.5]
    assert samples.positions.tolist() == ["8", "8", "9"]


@pytest.mark.parametrize(
    ("text", "choices", "complaint"),
    [
        ("a,kind\n1,wood\n", [], "no column 'fuel'"),
        ("a,fuel\nx,wood\n", [], "no column of measurements"),
        ("a,fuel\n1,wood\n", ["b"], "no column 'b'"),
        ("a,b,fuel\n1,2,wood\n", ["a=c", "b=c"], "same name"),
        ("a,fuel\n1,2\n", ["fuel"], "holds labels"),
        ("a,fuel\n", [], "no rows"),
        ("a,fuel\n1,\n", [], "no row with both"),
        ("a,fuel\n1,wood\n2,wood\n3,wax\n", [], "only 1 of 'wax', 2 of 'wood'"),
        ("a,fuel\n" + "".join(f"1,{n}\n" for n in range(31)), [], "31 materials"),
    ],
    ids=range(9),
)
def test_unusable_tables_are_refused(table, text, choices, complaint):
    with pytest.raises(InputError, match=complaint):
        columns = choose_columns(table(text), choices, ["fuel"])
        train_material(columns, read_samples(table(text), "fuel", columns))


def test_the_smallest_table_with_a_constant_column_trains(table):
    tiny = table("a,b,fuel\n1,0,wood\n1,0,wood\n9,0,wax\n9,0,wax\n")
    columns = choose_columns(tiny, (), ["fuel"])
    model, _ = train_material(columns, read_samples(tiny, "fuel", columns))
    assert model.classify(read_rows(tiny, columns))[0] == ["wood", "wood", "wax", "wax"]


def test_a_label_is_the_same_with_a_full_stop_or_in_wide_letters(table):
    typed = table("co,fuel\n1,wood\n2,Wood.\n3,\uff57\uff4f\uff4f\uff44\n4,wool\n")
    assert read_samples(typed, "fuel", {"co": "co"}).labels.tolist() == ["wood", "wood", "wood", "wool"]
