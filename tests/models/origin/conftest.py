import shutil

import pytest

from models.origin.cases import SHIPPED_RUNS, read_cases
from models.origin.model import load_origin_model


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    shutil.unpack_archive(SHIPPED_RUNS, folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def cases(runs):
    return {case.name: case for case in read_cases(runs)}


@pytest.fixture(scope="session")
def case(cases):
    """The fire at (3.5, 1.0) in the standard room."""
    return cases["case_094"]


@pytest.fixture(scope="session")
def model():
    return load_origin_model(None)
