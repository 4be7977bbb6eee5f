import gzip
from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest
from xlsxwriter import Workbook

from schemas.errors import InputError
from schemas.files.tables import read_table

CLEAN = "site,date,rain_mm\nnorth,2027-01-31,1200.5\nsouth,2027-02-01,\neast,2027-02-02,-0.25\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode()),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").strip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "\0\0,") + "\0" * 100,
        CLEAN.replace("\n", ",\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Rain, by site\nExported,2027-03-01\n\n" + CLEAN.replace("south", ",,\n \n# checked\nsouth"),
        CLEAN.replace("site,date,rain_mm", " SITE ,Date,Rain (mm)"),
        CLEAN.replace("rain_mm\n", "rain_mm\n,,mm\n"),
        CLEAN.replace("rain_mm\n", "rain_mm\n,,-\n"),
        f"```csv\n{CLEAN}Total,,1200.25\n```\n",
        CLEAN.replace("1200.5", '"1,200.5 mm"').replace("-0.25", "\N{MINUS SIGN}0.25").replace(",\n", ",n/a\n"),
        "site;date;rain_mm\nnorth;31.01.2027;1.200,5\nsouth;1.2.27;\neast;02.02.2027;-0,25\n",
        'site, date, rain_mm\n"north", "1/31/2027", 1200.5\nsouth, 2/1/2027,\neast, 2/2/2027, -0.25\n',
        "site,date,rain_mm\nnorth,31 Jan 2027,1200.5\nsouth,46419,\neast,20270202,-2.5e-1\n",
        ",site,date,rain_mm\n0,north,2027-01-31T23:30:00-05:00,1200.5\n1,south,2027/02/01,\n2,east,2027-2-2,-.25\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved, content):
    table = read_table(saved(content))
    assert len(table) == len(table.columns) == 3 and "rain_mm" in table and "wind" not in table
    assert table.texts("site") == ["north", "south", "east"]
    assert table.dates("date").astype(str).tolist() == ["2027-01-31", "2027-02-01", "2027-02-02"]
    np.testing.assert_array_equal(table.numbers("rain_mm"), [1200.5, np.nan, -0.25])


def test_a_header_of_numbers_is_found_below_a_title(saved):
    table = read_table(saved("Left wall\nRun by,Ana\nheight_m,1,2,3,4\n" + "0.5,0,0,0,0\n" * 3))
    assert table.columns == ["height_m", "1", "2", "3", "4"] and len(table) == 3


def test_lines_are_counted_through_titles_gaps_and_cells_of_several_lines(saved, small_blocks):
    table = read_table(saved('Title\n\nname,x\na,1\n\n"b\nb",2\n' + '"c\n""c""",3\n' * 200))
    assert [table.line(row) for row in range(len(table))] == [4, 6, *range(8, 408, 2)]
    assert set(table.texts("name")) == {"a", "b\nb", 'c\n"c"'}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;x\nb;1.234\nb;0,5\n", [1234, 0.5]),
        ("a;x\n0,5;1,234\n1;7\n", [1.234, 7]),
        ('a,x\nb,"1,234"\nb,0.5\n', [1234, 0.5]),
        ("a,x\nb,1.234\n", [1.234]),
        ('a,x\n"12,5",1.200\n"3,0",7\n', [1200, 7]),
        ('neighbours,y,x\n"1,2",0.5,1.234\n', [1.234]),
    ],
)
def test_other_cells_show_which_mark_is_the_decimal_one(saved, content, expected):
    assert read_table(saved(content)).numbers("x").tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        *("2026-11-25T14:30:00Z", "2026-11-25T15:30:00.0+01", "2026-11-25 09:30:00-0500", "2026-11-25T15:30:00"),
        *("2026/11/25 15:30:00", "25.11.2026 15:30:00", "25.11.26 15:30:00", "25-11-26 15:30:00"),
        *("25/11/2026 15:30:00", "11/25/2026 15:30:00", "11/25/2026 3:30:00 PM", "Nov 25, 2026 3:30 pm"),
        *("25-Nov-26 9:30:00 AM EST", "Wed, 25 Nov 2026 14:30:00 GMT", "2026-11-25 15:30:00 +0100 CET"),
    ],
)
def test_every_spelling_of_a_time(saved, text):
    assert read_table(saved(f"x;y\n{text};1\n")).times("x", "Europe/Berlin").tolist() == [1795617000]


def test_times_are_instants(saved):
    table = read_table(saved("x,y\n2026-11-05 15:30,1\n1793889000000,1\n5 Nov 2026 2:30 PM UTC,1\n,1\n"))
    np.testing.assert_array_equal(table.times("x", "Europe/Berlin"), [1793889000] * 3 + [np.nan])


@pytest.mark.parametrize(
    ("content", "read", "message"),
    [
        ("a,x\nb,1\nb,lots\n", "numbers", "line 3: 'lots' in column 'x' is not a number"),
        ("a,x\nb,inf\n", "numbers", "line 2: 'inf'"),
        ("a,x\nb,70 °F\n", "numbers", "line 2: '70 °F'"),
        ("a;x\nb;1,234\n", "numbers", "line 2: '1,234' in column 'x' may mean 1.234 or 1234"),
        ("a,x\nb,01/02/2027\n", "dates", "line 2: '01/02/2027' in column 'x' may have the day or the month first"),
        ("a,x\nb,13/02/2027\nb,02/13/2027\n", "dates", "line 3: '02/13/2027'"),
        ("a,x\nb,2027-01-01\nb,\n", "dates", "line 3: column 'x' is empty"),
        ("a,x\nb,noon\n", "times", "line 2: 'noon' in column 'x' is not a date or time"),
        ("a,y\nb,1\n", "texts", "has no column 'x'; it has 'a', 'y'"),
        ("x,X\n1,2\n", "numbers", "line 1: there is more than one column 'x'"),
        ("a,x\nb,1\nb,1,5\n", "numbers", "line 3: the row has more cells"),
        ('a,x\nb,1\n"b,1\nb,1\n', "numbers", "line 3: the row's quotes"),
        pytest.param(b"a,x\n" + b"b" * 3_999_999 + b"\nK\xfcche\n", "texts", "line 3: this is not UTF-8", id="mixed"),
        ("a,x\nb,26/03/20\n", "dates", "line 2: '26/03/20' in column 'x' may have the day or the year first"),
        ("a,x\nb,2026-03-01 10:00 CST\n", "times", "names several time zones"),
        (b"PK\x03\x04 and no workbook", "texts", "is no workbook"),
        (b"PAR1 and no table", "texts", "is no workbook or Parquet table"),
        ("air,sensor=s1 temperature=21.4 1772359200000000000\n", "texts", "line protocol"),
        (gzip.compress(CLEAN.encode())[:-12], "texts", "incomplete gzip"),
        (CLEAN.encode("utf-16")[:-1], "texts", "incomplete text"),
        ("a,x\nb,2026-03-01 10:00:00.\N{ARABIC-INDIC DIGIT THREE}\n", "times", "is not a date or time"),
        ("\n \n", "texts", "is empty"),
        pytest.param("a," * 10_001, "texts", "the limit is 10,000", id="wide"),
        pytest.param("x\n" + "1" * 8_000_002, "texts", "line 2: a line may have", id="long"),
    ],
)
def test_errors_name_the_file_the_line_and_the_value(saved, content, read, message):
    with pytest.raises(InputError, match=r"hall\.csv") as raised:
        getattr(read_table(saved(content)), read)("x")
    assert message in str(raised.value)


def test_an_accent_is_the_same_however_it_was_saved(saved):
    assert read_table(saved("site,x\nCafe\u0301,1\nCaf\u00e9,2\n")).texts("site") == ["Café", "Café"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-8-sig"])
def test_text_as_excel_saves_it(saved, encoding):
    table = read_table(saved('room\tTemp (°C)\r\nKüche\t21\r\nRohr 5" €\t22\r\n'.encode(encoding)))
    assert table.texts("room") == ["Küche", 'Rohr 5" €'] and table.numbers("temp_c").tolist() == [21, 22]


@pytest.mark.parametrize(
    ("header", "days", "first"),
    [
        ("x", ["26/03/20", "26/03/21"], "2026-03-20"),
        ("x", ["26/03/20", "27/03/20"], "2020-03-26"),
        ("x", ["26/03/99"], "1999-03-26"),
        ("x (YY/MM/DD)", ["26/03/20"], "2026-03-20"),
        ("x (DD/MM/YYYY)", ["01/03/2026"], "2026-03-01"),
        ("x (MM/DD/YYYY)", ["01/03/2026"], "2026-01-03"),
    ],
)
def test_other_cells_or_the_header_show_the_order_of_a_date(saved, header, days, first):
    table = read_table(saved(f"{header},y\n" + "".join(f"{day},1\n" for day in days)))
    assert str(table.dates(header)[0]) == first


def test_a_workbook_is_its_largest_sheet_and_those_like_it(tmp_path):
    with Workbook(tmp_path / "book.xlsx") as book:
        day, clock = book.add_format({"num_format": "dd/mm/yy"}), book.add_format({"num_format": "hh:mm"})
        book.add_worksheet("Cover").write("A1", "Survey")
        book.add_worksheet("Empty")
        for storey in (1, 2):
            sheet = book.add_worksheet()
            sheet.write("B2", "Rooms")
            sheet.write_row("B4", ["room", "day", "clock", "height_m"])
            sheet.write_row("B5", [100 + storey, None, None, 3.25])
            sheet.write("C5", date(2027, 1, storey), day)
            sheet.write("D5", time(14, 30), clock)
    table = read_table(tmp_path / "book.xlsx")
    assert table.texts("room") == ["101", "102"] and table.numbers("height_m").tolist() == [3.25] * 2
    assert table.dates("day").astype(str).tolist() == ["2027-01-01", "2027-01-02"]
    assert table.texts("clock")[0] == "14:30:00" and table.line(0) == 5


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    with Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:C2", "Detectors")
        sheet.write_row("B3", ["floor", "node"])
        sheet.merge_range("B4:B5", "L1")
        sheet.write_column("C4", ["a", "b", "c"])
    assert read_table(tmp_path / "book.xlsx").texts("floor") == ["L1", "L1", ""]


def test_parquet_keeps_its_times(tmp_path):
    times = pl.Series([datetime.fromisoformat("2026-11-05T14:30:00.25Z")]).dt.convert_time_zone("Asia/Tokyo")
    pl.DataFrame({"x": times, "y": [1.5], "tags": [["a"]]}).write_parquet(tmp_path / "table")
    table = read_table(tmp_path / "table")
    assert table.times("x").tolist() == [1793889000.25] and table.numbers("y").tolist() == [1.5]
