"""Files of readings as frames, in order of arrival."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from schemas.channels import CHANNELS
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.events import Reject
from schemas.files.blocks import read_blocks
from schemas.files.csv_rows import TableReader
from schemas.files.json_rows import JsonReader
from schemas.files.ordering import Sorter
from schemas.files.rows import NO_REQUEST, PART, Catalogue, Timeline
from schemas.flags import MOST_FLAGS, Flags
from schemas.frames import NO_SEQUENCE, Frame, Readings, Request
from schemas.messages.batch import coded
from schemas.packing import Array


def read_frames(paths: Sequence[Path], config: Config) -> Iterator[Frame | Reject]:
    for part in read_windows(paths, config):
        yield from [part] if isinstance(part, Reject) else part


def read_windows(paths: Sequence[Path], config: Config) -> Iterator[list[Frame] | Reject]:
    """First the rejects, while the files are read to their ends, then all sites' frames for each stretch of time.

    So a file that is ambiguous or damaged raises InputError before any of it is acted on.
    """
    catalogue = Catalogue()
    with TemporaryDirectory() as folder:
        sorter = Sorter(Path(folder))
        for path in paths:
            yield from _load(path, config, catalogue, sorter)
        sites, site_of = coded(catalogue.sites, len(catalogue.sites))
        seen: dict[int, None] = {}
        for window in sorter.windows():
            window = _with_parts_joined(window, catalogue)
            site = site_of[window["sender"]]
            order = site.argsort(kind="stable")
            present, starts = np.unique(site[order], return_index=True)
            rows_of = dict(zip(present.tolist(), np.split(order, starts[1:]), strict=True))
            seen |= dict.fromkeys(rows_of)
            frames: list[Frame] = []
            for code in seen:
                rows = window if len(rows_of) == 1 and code in rows_of else window.take(rows_of.get(code, []))
                frames += _frames(sites[code], rows, catalogue, float(window["arrival_s"][-1]))
            yield frames


def read_readings(path: Path, config: Config) -> Readings:
    """All of one small file, whatever the sites. Rows that `read_frames` would reject are left out."""
    parts = [frame.readings for frame in read_frames([path], config) if isinstance(frame, Frame)]
    readings = Readings.concatenate(parts)
    senders, code = coded(readings.senders, len(readings.senders))
    readings.senders, readings.sender = senders, code[readings.sender]
    return readings.take(readings.arrival_s.argsort(kind="stable"))


def _load(path: Path, config: Config, catalogue: Catalogue, sorter: Sorter) -> Iterator[Reject]:
    blocks = read_blocks(path)
    if (first := next(blocks, None)) is None:
        raise InputError(f"{path} is empty")
    reader = (JsonReader if first.is_json else TableReader)(Timeline(path), config, catalogue)
    count_before, cause = sorter.count, ""
    for part in reader.read(chain([first], blocks)):
        if isinstance(part, Reject):
            cause = cause or f"; in line {part.source.rpartition(':')[2]}, {part.reason}"
            yield part
        else:
            sorter.add(part)
    if sorter.count == count_before:
        raise InputError(f"{path} holds no readings{cause}")


def _with_parts_joined(rows: Array, catalogue: Catalogue) -> Array:
    """The channels of one node and time, which the long form gives in separate rows, as one reading."""
    parts = np.flatnonzero(rows["sequence"] == PART)
    if not len(parts):
        return rows
    keys = rows["stamp_s"][parts] + 1j * rows["sender"][parts]
    _, firsts, group = np.unique(keys, return_index=True, return_inverse=True)
    values = np.full((len(firsts), len(CHANNELS)), np.nan, np.float32)
    row, channel = np.nonzero(~np.isnan(rows["values"][parts]))
    with np.errstate(invalid="ignore"):
        np.fmax.at(values, (group[row], channel), rows["values"][parts[row], channel])
    for part in np.flatnonzero((rows["flags"][parts] > 0) & (firsts[group] != np.arange(len(parts)))).tolist():
        first, sets = rows[parts[firsts[group[part]]]], catalogue.flag_sets
        first["flags"] = catalogue.flag_code((sets[first["flags"]] + sets[rows["flags"][parts[part]]])[:MOST_FLAGS])
    rows["values"][parts[firsts]], rows["sequence"][parts[firsts]] = values, NO_SEQUENCE
    return rows.compress(rows["sequence"] != PART)


def _frames(site: str, rows: Array, catalogue: Catalogue, watermark_s: float) -> Iterator[Frame]:
    """One site's share of a window. A request ends a frame, so that it takes effect between the right readings."""
    start = 0
    for end in np.flatnonzero(rows["request"] != NO_REQUEST).tolist():
        request = Request(float(rows["arrival_s"][end]), catalogue.requests[rows["request"][end]])
        yield Frame(site, _readings(rows[start:end], catalogue), [request], request.arrival_s)
        start = end + 1
    yield Frame(site, _readings(rows[start:], catalogue), [], watermark_s)


def _readings(rows: Array, catalogue: Catalogue) -> Readings:
    stamp_s, arrival_s, sequence, values = (rows[it].copy() for it in ("stamp_s", "arrival_s", "sequence", "values"))
    used, sender = np.unique(rows["sender"], return_inverse=True)
    senders = [catalogue.senders[place] for place in used.tolist()]
    flags = Flags(catalogue.flag_sets, rows["flags"]).take(slice(None)) if rows["flags"].any() else None
    return Readings(senders, sender.astype(np.int32), stamp_s, arrival_s, sequence, values, flags)
