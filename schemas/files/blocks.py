"""A text file, gzipped or not, in blocks of whole lines."""

import gzip
import zlib
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path

import msgspec

from schemas.errors import InputError

BLOCK_SIZE = 4_000_000  # characters; also the limit on a line
_GZIP_MAGIC = b"\x1f"
MOST_LINES_IN_A_CELL = 100


class Block(msgspec.Struct):
    first_line: int
    content: bytes  # every line ends in a line feed
    lines: int


def read_blocks(path: Path) -> Iterator[Block]:
    """Bytes that are not UTF-8 are passed on as they are, so that they cost only what they stand in."""
    with path.open("rb") as file:
        source = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
        with TextIOWrapper(source, encoding="utf-8-sig", errors="surrogateescape") as text:
            first_line = 1
            try:
                while content := _next_lines(text, path, first_line):
                    block = Block(first_line, content, content.count(b"\n"))
                    first_line += block.lines
                    yield block
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(f"{path} is a damaged or incomplete gzip file ({error})") from None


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
    content = "".join(parts).encode(errors="surrogateescape")
    return content if not content or content.endswith(b"\n") else content + b"\n"
