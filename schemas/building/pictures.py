"""A storey's picture: its type, and its size in its own units."""

import re
from io import BytesIO
from math import isfinite
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from PIL import ExifTags, Image, UnidentifiedImageError

from schemas.errors import InputError

LARGEST_FILE_BYTES = 30_000_000
MOST_PIXELS = 80_000_000
_PIXELS_PER = {"": 1, "px": 1, "pt": 96 / 72, "pc": 16, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4}
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations


class Picture(NamedTuple):
    """Sizes are in pixels, or in the units of an SVG's viewBox, which may begin elsewhere than at 0."""

    content: bytes
    media_type: str
    width: float
    height: float
    left: float = 0.0
    top: float = 0.0


def read_drawing(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise InputError(f"{path} is larger than {LARGEST_FILE_BYTES // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_picture(path: Path) -> Picture:
    content = read_drawing(path)
    try:
        with Image.open(BytesIO(content), formats=("PNG", "JPEG")) as image:
            width, height = image.size
            if width * height > MOST_PIXELS:
                raise Image.DecompressionBombError
            if image.format == "PNG":
                image.verify()
                return Picture(content, "image/png", width, height)
            if image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:  # as browsers show a photograph
                width, height = height, width
            image.draft("L", (1, 1))
            image.load()
            return Picture(content, "image/jpeg", width, height)
    except UnidentifiedImageError:
        return _svg(path, content)
    except Image.DecompressionBombError:
        raise InputError(f"{path} has more than {MOST_PIXELS // 10**6} million pixels; scale it down") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error})") from None


def _svg(path: Path, content: bytes) -> Picture:
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        if b"<svg" in content:
            raise InputError(f"{path} is a damaged SVG ({error})") from None
        raise InputError(f"{path} is not SVG, PNG or JPEG; export the drawing as one of these") from None
    if root.tag != "{http://www.w3.org/2000/svg}svg":
        raise InputError(f'{path} must begin with <svg xmlns="http://www.w3.org/2000/svg">, or no browser draws it')
    try:
        if box := root.get("viewBox"):
            left, top, width, height = map(float, box.replace(",", " ").split())
        else:
            left, top, width, height = 0, 0, _pixels(root.get("width", "")), _pixels(root.get("height", ""))
        if width > 0 and height > 0 and isfinite(left + top + width + height):
            return Picture(content, "image/svg+xml", width, height, left, top)
    except (ValueError, KeyError):
        pass
    raise InputError(f"{path} has no size: its <svg> needs a viewBox, or a width and a height")


def _pixels(length: str) -> float:
    number, unit = re.split(r"(?=[a-z]*$)", length.strip(), maxsplit=1)
    return float(number) * _PIXELS_PER[unit]
