import importlib
import itertools
import sys

import numpy as np
import pytest
from numba import njit

import models
from models import compiling

KERNEL = """
from models.compiling import kernel
from models.upgraded_helper import (
    scaled,
)

@kernel
def run(value):
    return scaled(value)
"""
HELPER = """
from models import upgraded_constant
from models.compiling import helper

@helper
def scaled(value):
    return value * upgraded_constant.FACTOR
"""


def test_a_stored_kernel_is_used_until_a_helper_or_a_constant_of_another_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(models, "__path__", [*models.__path__, str(tmp_path)])

    def start(**sources):
        for name, source in sources.items():
            (tmp_path / f"upgraded_{name}.py").write_text(source)
        importlib.invalidate_caches()
        run = importlib.import_module("models.upgraded_kernel").run
        result = run(3)
        compiling._digest.cache_clear()
        for name in ("upgraded_kernel", "upgraded_helper", "upgraded_constant"):
            del sys.modules[f"models.{name}"], vars(models)[name]
        return result, "stored" if run.stats.cache_hits else "compiled"

    assert start(kernel=KERNEL, helper=HELPER, constant="FACTOR = 2") == (6, "compiled")
    assert start() == (6, "stored")
    assert start(constant="FACTOR = 10") == (30, "compiled")
    assert start(helper=HELPER.replace("value *", "1 + value *")) == (31, "compiled")


def test_min_and_max_are_numbas_own_for_mixed_types_and_nan():
    def compiled(least, most):
        return njit(lambda a, b, c: (least(a, b), most(b, a), most(a, b, c), least(c, -1), most(c, 0), least(a, a)))

    ours, theirs = compiled(compiling.min, compiling.max), compiled(min, max)
    numbers = [np.nan, -np.inf, -0.0, 0.0, 0.1, 200.0]
    for a, b, c in itertools.product(map(np.float32, numbers), numbers, map(np.uint8, (0, 255))):
        assert repr(ours(a, b, c)) == repr(theirs(a, b, c))
    assert ours.nopython_signatures == theirs.nopython_signatures


def test_a_kernel_cannot_append_past_the_end():
    append = njit(lambda triples, count: compiling.append(triples, count, 1, 2, 3))
    triples = compiling.new_triples(1)
    assert append(triples, 0) == 1 and triples.tolist() == [[1, 2, 3]]
    with pytest.raises(IndexError):
        append(triples, 1)
