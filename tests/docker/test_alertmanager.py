"""Compose's Alertmanager file, under amtool. The server itself is not run."""

import re
import subprocess
from pathlib import Path

from tests.streams.sinks.servers import program

FILE = Path(__file__).parents[2] / "docker" / "alertmanager" / "alertmanager.yml"


def amtool(*arguments):
    done = subprocess.run([program("amtool", "prometheus-alertmanager"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def test_the_file_is_valid_and_routes_by_severity():
    amtool("check-config", FILE)
    routed = [
        amtool("config", "routes", "test", "--config.file", FILE, f"severity={it}")
        for it in ("critical", "warning", "info")
    ]
    assert routed == ["on-call", "on-call", "nobody"]


def test_the_example_receiver_is_valid(tmp_path):
    (tmp_path / "filled.yml").write_text(re.sub(r"(?m)^    # ", "    ", FILE.read_text()))
    assert "SUCCESS" in amtool("check-config", tmp_path / "filled.yml")
