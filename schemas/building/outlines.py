"""Rooms' outlines from GeoJSON, and which of them touch."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape

from schemas.building.flaws import Flaw
from schemas.building.pictures import read_drawing
from schemas.errors import InputError
from schemas.names import MAX_NAME_LENGTH

Outlines = dict[str, Any]  # a Shapely polygon or multipolygon, by room
_NAMING_KEYS = ("room", "name", "label", "id")


def read_outlines(path: Path, rooms: Collection[str], flaws: list[Flaw]) -> Outlines:
    """Features that share a name are one room. Points and lines, such as doors, are passed over."""
    try:
        document = json.loads(read_drawing(path))
        features = [document] if document["type"] == "Feature" else document["features"]
        areas = {
            number: feature
            for number, feature in enumerate(features, 1)
            if (feature.get("geometry") or {}).get("type") in ("Polygon", "MultiPolygon")
        }
        names = {number: dict(_names(feature)) for number, feature in areas.items()}
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is not a GeoJSON FeatureCollection") from None

    # The property that names the most rooms, so that any drawing program's export will do.
    votes = Counter(key for named in names.values() for key, name in named.items() if name in rooms)
    present = [key for key in _NAMING_KEYS if any(key in named for named in names.values())]
    key = max([*present, *votes], key=votes.__getitem__, default=None)
    if key is None:
        raise InputError(f"{path} has no polygon with a property 'room' or 'name'")
    parts = defaultdict(list)
    for number, feature in areas.items():
        if name := names[number].get(key):
            try:
                parts[name].append(_area(feature["geometry"]))
            except (ShapelyError, ValueError, TypeError, LookupError):
                flaws.append(Flaw(f"{path}, feature {number}: the outline of {name!r} encloses no area"))
    outlines = {name: shapely.union_all(found) for name, found in parts.items() if found}
    if not outlines:
        raise InputError(f"{path} has no outline that encloses an area")
    return outlines


def touching(outlines: Outlines, wall: float) -> Iterator[tuple[str, str]]:
    """Pairs of rooms with at most a wall's thickness between them, along more than a corner."""
    names, areas = list(outlines), np.array(list(outlines.values()))
    grown = shapely.buffer(areas, wall, join_style="mitre")
    first, second = shapely.STRtree(areas).query(grown, predicate="intersects")
    first, second = first[first < second], second[first < second]
    # At a corner the two share a square of one wall at most, whose perimeter is four walls.
    shared = shapely.length(shapely.intersection(grown[first], areas[second])) > 4.5 * wall
    return ((names[one], names[other]) for one, other in zip(first[shared], second[shared], strict=True))


def _names(feature: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in {"id": feature.get("id"), **(feature.get("properties") or {})}.items():
        if isinstance(value, dict):  # IMDF gives a name in several languages
            value = next(iter(value.values()), None)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, str | int | float) and (name := " ".join(str(value).split())):
            yield key.lower(), name[:MAX_NAME_LENGTH]


def _area(geometry: dict[str, Any]) -> Any:
    with np.errstate(invalid="ignore"):
        drawn = shapely.force_2d(shape(geometry))
    if not (abs(shapely.get_coordinates(drawn)) < 1e12).all():
        raise ValueError
    area = shapely.make_valid(drawn, method="structure", keep_collapsed=False)
    if not area.area:
        raise ValueError
    return area
