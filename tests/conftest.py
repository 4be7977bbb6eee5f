import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.kafka.fixtures"]

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """A folder of the measured data, which is kept beside the checkout: shared("recordings")."""

    def folder(name):
        if not (SHARED / name).is_dir():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the measured data in ../shared/{name}")
        return SHARED / name

    return folder


@pytest.fixture(scope="session")
def emberwatch():
    """Run the command as a user would, and expect the given exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "emberwatch", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run
