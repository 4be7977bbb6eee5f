"""What has been stored keeps opening. The first release's own code made tests/stored-0.1.0: never make it anew."""

import importlib
import json
import pkgutil
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pytest

from models.detector.model import Detector, load_detector
from models.material.model import MaterialModel
from models.origin.model import OriginModel, load_origin_model
from models.risk.model import RiskModel, load_risk_model
from schemas.errors import InputError
from schemas.events import IncidentEvent, Notice
from schemas.packing import Versioned, deserialize, load, migrated, pack, save, stored_array, unpack
from schemas.traces import traces_in
from streams.kafka.bundles import BeliefBundle
from streams.ordering.site_log import Entry
from streams.stages.decision import DecisionState
from streams.stages.features import FeatureState
from streams.stages.risk import RiskState
from streams.stages.roster import Roster
from streams.state.checkpoint import Checkpoint
from tests.schemas.layouts import RECORDED, breaches, layout
from tests.streams.app.model import Topics, new_shard, of, smouldering

ROOT, SAMPLES = Path(__file__).parents[2], Path(__file__).parents[1] / "stored-0.1.0"
STAGE_STATES = {"features": FeatureState, "decision": DecisionState, "risk": RiskState}
KINDS = {
    "snapshot": Checkpoint,
    "snapshot-with-lessons": Checkpoint,
    "entry": Entry,
    "entry-after-lessons": Entry,
    "beliefs": BeliefBundle,
    "detector.model": Detector,
    "material.model": MaterialModel,
    "risk.model": RiskModel,
}


@cache
def present_records():
    """One of each format, as today's code makes it."""
    topics, shard = smouldering(), new_shard()
    topics.run(shard)
    stages, beliefs = shard._sites["default"].stages, next(filter(len, topics.beliefs))
    records = [
        *(getattr(stages, stage).state for stage in STAGE_STATES),
        deserialize(shard.stored(), Checkpoint),
        deserialize(topics.log[0].value, Entry),
        BeliefBundle([beliefs]),
        next(traces_in(beliefs, beliefs.rooms)),
        load_detector(None),
        load(ROOT / "models/material/simulated.model", MaterialModel),
        load_risk_model(None),
        load_origin_model(None),
    ]
    return {type(record): record for record in records}


def test_no_layout_changes_without_a_numbered_step():
    for package in ("streams", "models", "schemas"):
        for module in pkgutil.walk_packages([str(ROOT / package)], f"{package}."):
            if "Versioned)" in Path(importlib.util.find_spec(module.name).origin).read_text():
                importlib.import_module(module.name)
    ours = {kind for kind in Versioned.__subclasses__() if not kind.__module__.startswith("tests")}
    assert ours == present_records().keys()

    recorded, broken = json.loads(RECORDED.read_text()), {}
    for kind, record in present_records().items():
        assert kind.MIGRATIONS.keys() == set(range(1, kind.VERSION)), kind
        name = f"{kind.FORMAT} {kind.VERSION}"
        assert name in recorded, "record the new version with `python -m tests.schemas.layouts`"
        broken[name] = breaches(recorded[name], layout(record))
    assert not any(broken.values()), {name: lines for name, lines in broken.items() if lines}


def sample(*fields, roster=("count", "i2"), plain=("count", "i2")):
    arrays = [("roster", Roster), ("plain", np.ndarray)]
    kind = msgspec.defstruct("Sample", [*arrays, *fields], kw_only=True, namespace={"FORMAT": "sample"})
    given = {field[0]: 0 for field in fields}
    roster, plain = (np.zeros(1, list(zip(each[::2], each[1::2], strict=True))) for each in (roster, plain))
    return layout(kind(roster=Roster.of(table=roster), plain=plain, **given))


@pytest.mark.parametrize(
    ("changed", "needs_a_step"),
    [
        (sample(("a", int, 0), ("b", int, 0)), False),
        (sample(("a", int | None, 0)), False),
        (sample(("a", int, 0), roster=("new", "f4", "count", "i2")), False),
        (sample(("a", int, 0), roster=("count", "i4")), False),
        (sample(("renamed", int, 0)), True),
        (sample(("a", str, "")), True),
        (sample(("a", int)), True),
        (sample(("a", int, 0), ("b", int)), True),
        (sample(("a", int, 0), roster=("renamed", "i2")), True),
        (sample(("a", int, 0), roster=("count", "i1")), True),
        (sample(("a", int, 0), roster=("count", "2i2")), True),
        (sample(("a", int, 0), plain=("new", "f4", "count", "i2")), True),
    ],
)
def test_which_changes_need_a_step(changed, needs_a_step):
    assert bool(breaches(sample(("a", int, 0)), changed)) == needs_a_step


def assert_kept(old, new, path):
    """Every value of a stored record is in the opened one."""
    if isinstance(old, list) and len(old) == 3 and isinstance(old[0], bytes) and isinstance(old[2], bytes):
        old, new = stored_array(old), stored_array(new)
    if isinstance(old, np.ndarray) and not old.dtype.names:
        np.testing.assert_array_equal(old, new, path)
    elif isinstance(old, np.ndarray | dict):
        for name in old if isinstance(old, dict) else old.dtype.names:
            assert name in (new if isinstance(new, dict) else new.dtype.names), f"{path}.{name} is lost"
            if name != "blanks":  # a roster's defaults are the code's
                assert_kept(old[name], new[name], f"{path}.{name}")
    elif isinstance(old, list) and old and isinstance(old[0], str):
        assert sorted(map(str, old)) == sorted(map(str, new)), path  # it may be a set
    elif isinstance(old, list):
        for number, (before, after) in enumerate(zip(old, new, strict=True)):
            assert_kept(before, after, f"{path}[{number}]")
    else:
        np.testing.assert_equal(old, new, path)


def assert_opens_whole(stored, kind):
    plain, opened = unpack(stored, dict), deserialize(stored, kind)
    assert_kept(unpack(pack(migrated(plain["body"], plain["version"], kind)), dict), unpack(pack(opened), dict), "")
    arrays, present = (
        {*filter(lambda line: ": array " in line or ": field " in line, layout(each))}
        for each in (opened, present_records()[kind])
    )
    if "model" not in kind.FORMAT:
        assert not breaches(present, arrays)
    return opened


@pytest.mark.parametrize("name", KINDS)
def test_what_the_first_release_stored_opens_whole(name):
    opened = assert_opens_whole((SAMPLES / name).read_bytes(), KINDS[name])
    for site in getattr(opened, "sites", {}).values():
        for stage, kind in STAGE_STATES.items():
            assert_opens_whole(bytes(site.stages[stage]), kind)


def test_the_first_release_s_origin_model_opens_whole(released):
    assert_opens_whole((released / "models/origin/origin.model").read_bytes(), OriginModel)


def test_a_stored_detector_still_finds_a_fire():
    shard = new_shard(detector=load(SAMPLES / "detector.model", Detector))
    alarm = next(event for event in of(IncidentEvent, smouldering().run(shard)) if event.level == "alarm")
    assert not alarm.floor and alarm.evidence.keys() >= {"ga-bpnn", "pso-lssvm"}


def test_a_stored_checkpoint_resumes_with_its_open_alarm():
    shard, topics = new_shard((SAMPLES / "snapshot").read_bytes()), smouldering()
    alarm = msgspec.json.decode((SAMPLES / "alarm.json").read_bytes(), type=IncidentEvent)
    assert shard.offset == len(topics.log)
    topics.write({"command": "acknowledge", "incident": alarm.incident, "by": "guard"})
    topics.turn(topics.ingest(), takes_s=2)
    assert (alarm.incident, "acknowledged") in [(e.incident, e.change) for e in of(IncidentEvent, topics.run(shard))]


def test_a_stored_checkpoint_goes_on_with_its_held_rows_its_log_and_its_lesson():
    shard, topics = new_shard((SAMPLES / "snapshot-with-lessons").read_bytes()), Topics()
    topics.log, topics.now_s = [None] * shard.offset, 1_800_001_005.02
    topics.append((SAMPLES / "entry-after-lessons").read_bytes())
    topics.now_s += 1
    topics.write({"command": "withdraw", "incident": "36b4e54fc169efd0387b", "by": "ann"})
    ingest = topics.ingest()
    for _ in range(3):
        topics.turn(ingest, takes_s=1)
    events = topics.run(shard)
    changes = {(event.node, event.change) for event in of(IncidentEvent, events)}
    assert changes >= {("held", "raised"), ("new", "raised"), ("a", "acknowledged")} and ("a", "raised") not in changes
    assert {(notice.command, notice.applied) for notice in of(Notice, events)} == {
        ("acknowledge", True),
        ("withdraw", True),
    }


def test_a_large_table_is_packed_compressed_and_comes_back_whole():
    table = np.zeros((200_000, 2), [("count", "i4"), ("peaks", "f4", (6,))])
    table["count"] = np.arange(table.size).reshape(table.shape)
    for array in (table, table[:, 1]):
        packed = pack(array)
        found = unpack(packed, np.ndarray)
        assert len(packed) < array.nbytes / 2
        assert np.array_equal(found, array) and found.flags.writeable


def test_a_model_file_with_one_wrong_bit_is_refused(tmp_path):
    save(load_detector(), path := tmp_path / "detector.model")
    assert load(path, Detector).version == load_detector().version
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="checksum"):
        load(path, Detector)
