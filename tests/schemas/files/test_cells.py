from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from schemas.files import cells

CELLS = ["", " ", "1.5", "a b", "# note", '""', '"a"', '" 2,5;|\t "', '"#"']


@given(st.sampled_from(",;\t|"), st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=6))
def test_simply_quoted_rows_are_read_as_any_others(separator, rows):
    header = cells.Header(list("abc"), [""] * 3, separator, 1, "", list("abc"), [])
    text = "".join(f"{separator.join(row)}\n" for row in [*rows, ['"last"']])

    def read():
        found = cells._rows(text, 2, header)
        return [column.to_list() for column in found.columns], found.lines.tolist(), found.broken

    quickly = read()
    with patch.object(cells, "_simply_quoted", return_value="^never$"):
        assert read() == quickly
