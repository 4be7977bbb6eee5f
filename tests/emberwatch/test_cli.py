"""What every command shares: exit statuses, and the surroundings that a service may run in."""

import os
import subprocess
import sys
import tempfile

import pytest

from emberwatch import cli
from emberwatch.commands import broker_settings, settings
from emberwatch.commands.operate import site_with
from schemas.errors import InputError
from tests.schemas.inputs import configured


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (KeyboardInterrupt(), 130, ""),
        (BrokenPipeError(), 2, ""),
        (ExceptionGroup("", [ExceptionGroup("", [InputError("no such room")])]), 2, "emberwatch: no such room\n"),
    ],
)
def test_an_ending_is_a_status_and_at_most_a_sentence(monkeypatch, capfd, error, status, said):
    def fail():
        raise error

    monkeypatch.setattr(cli, "_prepare_environment", fail)
    monkeypatch.setattr(os, "dup2", lambda unused, _: os.close(unused))
    with pytest.raises(SystemExit) as ending:
        cli.main()
    monkeypatch.undo()
    assert (ending.value.code, capfd.readouterr().err) == (status, said)


def test_a_spoilt_spreadsheet_keeps_nobody_from_answering_an_alarm(tmp_path):
    (tmp_path / "devices.csv").write_text("colour,size\nred,3\n")
    (path := tmp_path / "site.toml").write_text("broker.prefix = 'mall.'\nsites.north.devices = 'devices.csv'")
    with pytest.raises(InputError, match="name one column 'node'"):
        settings(path)
    broker = broker_settings(path, "kafka:9093", None)
    assert (broker.servers, broker.prefix) == ("kafka:9093", "mall.")


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run([sys.executable, "-m", "emberwatch", "--version"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"emberwatch: No space left on device\n")


def test_output_is_utf8_whatever_the_locale(emberwatch, tmp_path):
    (path := tmp_path / "days.csv").write_text("site,date,humidity_mean_pct\nKöln,2027-01-04,50\n")
    assert '"Köln"' in emberwatch("grade", path, "--json", env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize("taken", [False, True])
def test_kernels_get_a_private_folder_where_nothing_else_is_writable(monkeypatch, tmp_path, taken):
    user = os.getuid() + taken  # then the folder of that name is someone else's
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "access", lambda *_: False)
    monkeypatch.setattr(os, "getuid", lambda: user)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdout", None)
    cli._prepare_environment()
    folder = tmp_path / os.environ["NUMBA_CACHE_DIR"]
    assert folder.stat().st_mode & 0o777 == 0o700 and (folder.name == f"emberwatch-kernels-{user}") != taken


def test_a_command_goes_to_the_site_that_has_its_place():
    north = 'sites.north = { rooms.a.zone = "east", rooms.wc = {}, nodes.n1.room = "b" }\n'
    config = configured(north + "sites.south.rooms.wc = {}")
    assert {site_with(config, **place) for place in ({"zone": "east"}, {"room": "b"}, {"node": "n1"})} == {"north"}
    assert site_with(config, room="unlisted") == site_with(config, room=None) == "default"
    assert site_with(configured(north), zone="East") == "north"
    with pytest.raises(InputError, match="north, south all have that place; give --site"):
        site_with(config, room="wc")
