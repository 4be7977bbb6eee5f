"""A TOML file as people type it, or paste it from a page."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from schemas.errors import InputError

_NAMES_A_FILE = re.compile(r"devices|plan|outlines|files|.*model|.*_file")


def read_toml(path: Path) -> dict[str, Any]:
    """No error quotes a line, in case someone has put a secret there."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        document: dict[str, Any] = _composed(tomllib.loads(text))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}{_lookalike(text, str(error))}") from None
    return document


def _composed(value: Any, key: str = "") -> Any:
    """Accents as a keyboard types them, as in tables. A file's name must stay as its disk has it."""
    if isinstance(value, dict):
        table = {_composed(name): _composed(inner, name) for name, inner in value.items()}
        if len(table) < len(value):
            raise ValueError(f"two keys in {key!r} differ only in how an accent is stored")
        return table
    if isinstance(value, list):
        return list(map(_composed, value))
    return unicodedata.normalize("NFC", value) if isinstance(value, str) and not _NAMES_A_FILE.fullmatch(key) else value


def _lookalike(text: str, error: str) -> str:
    """A pasted space or quotation mark looks right where the error points."""
    place = re.search(r"line (\d+), column (\d+)", error)
    letter = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if letter.isascii():
        return ""
    if letter.isalpha():
        return "; a name with such letters needs quotes"
    return f"; retype the {unicodedata.name(letter, 'character').lower()} there"
