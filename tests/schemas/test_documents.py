"""The manual's examples and links work, and it leaves no setting, command or field out."""

import importlib
import pkgutil
import re
from pathlib import Path
from typing import get_args

import msgspec
import pytest
import typer

import emberwatch.commands
from schemas.commands import Command
from schemas.config.loading import load_and_review
from schemas.config.mqtt import Mqtt
from schemas.config.section import Section
from schemas.config.settings import Config
from schemas.events import Event, FaultKind
from tests.schemas.inputs import configured, decode, load, sample

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {page.stem: page.read_text() for page in DOCS.glob("*.md")}
MANUAL = "".join(PAGES.values())


def examples(page, language):
    return re.findall(rf"```{language}\n(?!# telegraf|# chirpstack)(.*?)```", PAGES[page], re.DOTALL)


def undocumented(names):
    return {name for name in names if not re.search(rf"[`.\[]{name}[`.\]]", MANUAL)}


def fields(structs):
    return {field.encode_name for struct in structs for field in msgspec.structs.fields(struct)}


def commands(group):
    for name, command in group.commands.items():
        yield from (f"{name} {inner}" for inner in commands(command)) if hasattr(command, "commands") else [name]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "text", [text for page in ("configuration", "gateways", "files") for text in examples(page, "toml")]
)
def test_example_settings_are_valid(text):
    assert configured(text).mappings or configured(text).mqtt


def test_the_guides_settings_are_valid_together(tmp_path):
    text = "".join(re.findall(r"```toml\n(.*?)```", (DOCS / "guide.md").read_text(), re.DOTALL))
    (tmp_path / "north.csv").write_text("Device ID,Room name,Floor\nl0-01,Kitchen,L0\n")
    (tmp_path / "north.toml").write_text(text.replace("north.xlsx", "north.csv"))
    config, _ = load_and_review(tmp_path / "north.toml")
    assert config.contacts and config.webhooks and config.sites["north"].rooms


def test_every_setting_is_documented():
    sections = [each for each in (*Section.__subclasses__(), Mqtt) if each.__module__.startswith("schemas.config")]
    assert Config in sections and not undocumented(fields(sections))


def test_every_field_and_fault_is_documented():
    assert not undocumented({*fields([*get_args(Event), *get_args(Command)]), *get_args(FaultKind)})


def test_every_command_is_documented():
    for module in pkgutil.iter_modules(emberwatch.commands.__path__):
        importlib.import_module(f"emberwatch.commands.{module.name}")
    names = set(commands(typer.main.get_command(emberwatch.commands.app)))
    assert "sink notify" in names and not {name for name in names if not re.search(rf"(emberwatch |`){name}\b", MANUAL)}


@pytest.mark.parametrize("page", sorted([*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_example_messages_and_files_are_read(tmp_path):
    assert decode(examples("topics", "json")[0].encode())[0][0]["temperature_c"] == 22.4
    for language in ("csv", "json"):
        (tmp_path / "example").write_text(examples("files", language)[0])
        rows, rejects = load(tmp_path / "example")
        assert rows[0]["smoke_pct_m"] == 0.1 and not rejects


def as_telegraf_sends_it(name, body):
    """Nested keys are joined by underscores."""
    flat = {
        f"{key}_{inner}": value for key in body if isinstance(body[key], dict) for inner, value in body[key].items()
    }
    fields = {key: value for key, value in (body | flat).items() if not isinstance(value, dict)}
    return {"name": name, "tags": {"topic": name}, "fields": fields}


def test_telegrafs_flattened_fields_need_no_mapping_of_their_own():
    tasmota = as_telegraf_sends_it("tasmota", sample("tasmota-sensor"))
    zigbee = as_telegraf_sends_it("zigbee", sample("zigbee2mqtt-smoke") | {"smoke": True})
    rows, refused = decode(tasmota, zigbee, settings='mappings = [{topic = "t", preset = "telegraf"}]', topic="t")
    assert not refused and rows == [
        {"node": "tasmota", "temperature_c": 23.611, "pm1_ugm3": 6, "pm25_ugm3": 9, "pm10_ugm3": 11},
        {"node": "zigbee", "smoke_pct_m": 0, "battery_pct": 87, "device_alarm": 1},
    ]
