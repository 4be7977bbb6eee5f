"""The layout of each stored format, as lines that can be compared.

`python -m tests.schemas.layouts` records the versions that layouts.json lacks. Never change a released one.
"""

import json
from pathlib import Path

import msgspec
import numpy as np
from msgspec import inspect

RECORDED = Path(__file__).with_name("layouts.json")


def layout(record):
    """What each place holds, from the record's type and, for arrays, from the record itself."""
    return sorted({*_types(inspect.type_info(type(record)), ""), *_arrays(record, "", "model" in record.FORMAT)})


def breaches(recorded, present):
    """The changes that keep a record with the first layout from opening as the second."""

    def place(line):
        return line.split(": ")[0]

    def is_widened(line):
        """A roster brings such a field forward too."""
        _, dtype, shape = line.split(": ")[1].split(" ", 2)
        wider = [each for each in np.typecodes["All"] if np.can_cast(dtype, each)]
        return any(f"{place(line)}: field {np.dtype(each).name} {shape}" in present for each in wider)

    sampled = {place(line) for line in present if ": array " in line}
    gone = [line for line in set(recorded) - set(present) if not line.endswith(": required")]
    gone = [line for line in gone if ": array " not in line or place(line) in sampled]  # or the sample has none
    gone = [line for line in gone if ": field " not in line or not is_widened(line)]
    structs = {place(line) for line in recorded if line.endswith(": struct")}
    new = (line for line in set(present) - set(recorded) if line.endswith(": required"))
    return sorted(gone + [line for line in new if place(line).rpartition(".")[0] in structs])


def _types(info, path, within=()):
    match info:
        case inspect.Metadata():
            yield from _types(info.type, path, within)
        case inspect.UnionType():
            for each in info.types:
                yield from _types(each, path, within)
        case inspect.LiteralType():
            yield from (f"{path}: {value!r}" for value in info.values)
        case inspect.StructType() | inspect.DataclassType() | inspect.NamedTupleType() if info.cls not in within:
            path += f"<{info.tag}>" if getattr(info, "tag", None) else ""
            by_place = getattr(info, "array_like", isinstance(info, inspect.NamedTupleType))
            yield f"{path}: struct"
            for number, field in enumerate(info.fields):
                place = f"{path}.{f'{number}=' if by_place else ''}{field.encode_name}"
                yield from _types(field.type, place, (*within, info.cls))
                yield from [f"{place}: required"] if field.required else []
        case inspect.DictType():
            yield from _types(info.key_type, f"{path}{{key}}", within)
            yield from _types(info.value_type, f"{path}{{}}", within)
        case inspect.TupleType():
            for number, each in enumerate(info.item_types):
                yield from _types(each, f"{path}[{number}/{len(info.item_types)}]", within)
        case inspect.CollectionType():
            yield from _types(info.item_type, f"{path}[]", within)
        case _:
            yield f"{path}: {type(info).__name__.removesuffix('Type').lower()}"


def _arrays(value, path, is_model):
    """A model's arrays have any size. Only a roster's may gain fields, since it brings them forward by name."""
    if type(value).__name__ == "Roster":
        for table, blank in value.blanks.items():
            yield from _fields(np.dtype((blank.dtype, blank.shape[1:])), f"{path}.{table}")
    elif isinstance(value, np.ndarray):
        dtype = list(_fields(value.dtype, "")) if value.dtype.names else value.dtype.name
        yield f"{path}: array {str(dtype).replace(': field', '')} {value.ndim if is_model else value.shape[1:]}"
    elif isinstance(value, msgspec.Struct):
        for field in msgspec.structs.fields(value):
            yield from _arrays(getattr(value, field.name), f"{path}.{field.encode_name}", is_model)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arrays(item, f"{path}[]", is_model)


def _fields(dtype, path):
    if not dtype.base.names:
        yield f"{path}: field {dtype.base.name} {dtype.shape}"
    for name in dtype.base.names or ():
        yield from _fields(dtype.base[name], f"{path}{list(dtype.shape) or ''}.{name}")


def record_new_versions(records):
    recorded = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    for record in records:
        recorded.setdefault(f"{record.FORMAT} {record.VERSION}", layout(record))
    RECORDED.write_text(json.dumps(recorded, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    from tests.schemas.test_stored import present_records

    record_new_versions(present_records().values())
