"""Any file as UTF-8 text in blocks of whole lines. Workbooks and Parquet become CSV."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader, BytesIO, FileIO, TextIOWrapper
from pathlib import Path
from typing import Any

import chardet
import msgspec
import polars as pl
from fastexcel import FastExcelError
from polars.exceptions import PanicException, PolarsError
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

from schemas.errors import InputError

BLOCK_SIZE = 4_000_000  # characters; also the limit on a line
MOST_LINES_IN_A_CELL = 100
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


class Block(msgspec.Struct):
    first_line: int
    content: bytes  # every line ends in a line feed
    is_json: bool = False
    sheet: str = ""  # of a workbook that has several


def read_blocks(path: Path) -> Iterator[Block]:
    try:
        with BufferedReader(FileIO(path), BLOCK_SIZE) as file:
            if file.peek().startswith(_WORKBOOKS):
                yield from _sheets(file.read())
            elif file.peek().startswith(_PARQUET):
                yield from _row_groups(path)
            else:
                is_gzip = file.peek().startswith(_GZIP)
                yield from _text(path, BufferedReader(gzip.GzipFile(fileobj=file), BLOCK_SIZE) if is_gzip else file)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file ({error})") from None
    except UnicodeError as error:
        raise InputError(f"{path} is damaged or incomplete text ({error})") from None
    except (CalamineError, FastExcelError, PolarsError, PanicException) as error:
        raise InputError(f"{path} is no workbook or Parquet table that can be read ({error})") from None


def _sheets(content: bytes) -> Iterator[Block]:
    book = CalamineWorkbook.from_filelike(BytesIO(content))
    if not book.sheet_names:
        raise CalamineError("it has no sheet")
    # As text, and from the first row, so that titles, units and line numbers are those of the same sheet as CSV.
    as_shown: Any = {"has_header": False, "infer_schema_length": 0, "drop_empty_rows": False, "drop_empty_cols": False}
    sheets = pl.read_excel(content, sheet_id=0, read_options={"skip_rows": 0}, raise_if_empty=False, **as_shown)
    filled = {name: sheet for name, sheet in sheets.items() if sheet.width}
    for name, sheet in filled.items():
        with suppress(MergedCellsNotSupported):
            layout = book.get_sheet_by_name(name, load_merged_cells=True)
            for (top, left), (bottom, _) in layout.merged_cell_ranges or ():  # a merged cell holds for each of its rows
                if 0 <= (column := left - (layout.start or (0, 0))[1]) < sheet.width and top < sheet.height:
                    sheet[list(range(top, min(bottom + 1, sheet.height))), sheet.columns[column]] = sheet[top, column]
        cells = sheet.select(pl.all().cast(pl.String).str.strip_prefix("1899-12-31 "))  # a time with no day
        yield Block(1, cells.write_csv(include_header=False).encode(), sheet=name if len(filled) > 1 else "")


def _row_groups(path: Path) -> Iterator[Block]:
    line = 1
    for part in pl.scan_parquet(path, glob=False).select(~pl.selectors.nested()).collect_batches(chunk_size=65_536):
        yield Block(line, part.write_csv(include_header=line == 1).encode())
        line += part.height + (line == 1)


def _text(path: Path, source: "BufferedReader[Any]") -> Iterator[Block]:
    """Bytes that do not decode are passed on as they are, so that they cost only what they stand in."""
    head, line = source.peek(), 1
    is_json = bool(re.search(r"\.(nd)?jsonl?(\.gz)?$", path.name.lower()) or re.match(rb"[^\w#\"{]*\{", head))
    encodings = _UNICODE if is_json else [*_UNICODE, "cp1252"]
    found = chardet.detect(head, include_encodings=encodings, no_match_encoding="utf-8", max_bytes=BLOCK_SIZE)
    with TextIOWrapper(source, encoding=found["encoding"] or "utf-8", errors="surrogateescape") as text:
        while content := _next_lines(text, path, line):
            yield Block(line, content, is_json)
            line += content.count(b"\n")


def _next_lines(text: TextIOWrapper, path: Path, first_line: int) -> bytes:
    parts = [text.read(BLOCK_SIZE)]
    quotes = parts[0].count('"')
    for _ in range(MOST_LINES_IN_A_CELL):
        parts.append(text.readline(BLOCK_SIZE))
        if len(parts[-1]) == BLOCK_SIZE:
            line = first_line + sum(part.count("\n") for part in parts[:-1])
            raise InputError(f"{path}, line {line}: a line may have up to {BLOCK_SIZE:,} characters")
        quotes += parts[-1].count('"')
        if quotes % 2 == 0:
            break
    content = "".join(parts).encode(errors="surrogateescape").replace(b"\0", b"")  # loggers pad with NUL
    return content if not content or content.endswith(b"\n") else content + b"\n"
