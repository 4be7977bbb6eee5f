import pytest

from schemas.config.loading import load_config
from schemas.config.section import secret
from schemas.config.settings import Config
from schemas.errors import InputError


@pytest.fixture
def loaded(tmp_path):
    def load(text):
        (tmp_path / "site.toml").write_text(text)
        return load_config(tmp_path / "site.toml")

    return load


def test_no_file_and_an_empty_one_are_the_defaults(loaded):
    assert load_config(None) == loaded("\ufeff") == Config()


def test_accents_that_a_mac_stores_apart_name_the_same_room_and_the_same_file(loaded, tmp_path):
    (tmp_path / "Cafe\u0301.csv").write_text("node,room\nn1,Caf\u00e9\n")
    site = loaded('[sites.a]\ndevices = "Cafe\u0301.csv"\nrooms."Cafe\u0301".profile = "kitchen"').site("a")
    assert list(site.rooms) == ["Caf\u00e9"] and site.room(site.node("n1").room).profile == "kitchen"


def test_paths_are_relative_to_the_file(loaded, tmp_path):
    (tmp_path / "ca.pem").touch()
    assert loaded('broker.ca_file = "ca.pem"').broker.ca_file == tmp_path / "ca.pem"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[brokr]", "unknown key brokr; did you mean 'broker'?"),
        ('[sites."Nord Ost"]\ntimezone = "UTC"', "unknown key sites.'Nord Ost'.timezone; did you mean 'time_zone'?"),
        ("sites.a.rooms.b.floor.smoke_pct = 1", "sites.a.rooms.b.floor.smoke_pct; did you mean 'smoke_pct_m'?"),
        ("limits.zzz = 1", "the keys here are message_bytes, nodes_per_site"),
        ('sites.a.rooms.b.profile = "kitchn"', "sites.a.rooms.b.profile: must be one of 'standard', "),
        (
            'sites.a.time_zone = "Berlin"',
            "sites.a.time_zone: there is no time zone 'Berlin'; did you mean 'Europe/Berlin'",
        ),
        ('sites.a.time_zone = "../x"', "there is no time zone"),
        ('incidents.calm_after_s = "300"', "incidents.calm_after_s: expected a number, got text in quotes"),
        ("incidents.calm_after_s = nan", "incidents.calm_after_s: expected a number"),
        ('detection.model = "gone.model"', "detection.model: there is no file"),
        ("[mappings]", "[[double brackets]]"),
        ('mappings = [{}, {preset = "chirpstack"}]', "mappings[2].preset: must be one of"),
        ('mappings = [{preset = "telegraf"}]', "a preset needs the topic"),
        ('mappings = [{topic = "emberwatch.alarms"}]', "has another use"),
        ('mappings = [{channels.temperature = "t"}]', "no channel 'temperature'; did you mean 'temperature_c'?"),
        ('mappings = [{channels.co_ppm = {path = "t", units = "ppb"}}]', "co_ppm.units; did you mean 'unit'?"),
        ('mappings = [{channels.co_ppm = {path = "t", unit = "F"}}]', "it takes ppm, ppb, mg/m3"),
        ('mappings = [{channels.co_ppm = {path = "t", alarm = [1]}}]', "belong to device_alarm"),
        ("mappings = [{channels.co_ppm = {scale = 2}}]", "the key path is missing"),
        ('webhooks = [{name = "a", url_env = "A"}, {name = "a", url_env = "B"}]', "two webhooks are named a"),
        ("\n\nbroker = ", "is not TOML"),
        ('\nbroker.prefix =\N{NO-BREAK SPACE}"trial"', "(at line 2, column 16); retype the no-break space there"),
        ("broker.prefix = \u201ctrial\u201d", "retype the left double quotation mark there"),
        ("[sites.a.rooms.Küche]", "a name with such letters needs quotes"),
        ('sites.a.rooms = { "Caf\u00e9" = {}, "Cafe\u0301" = {} }', "differ only in how an accent is stored"),
    ],
)
def test_a_mistake_gets_its_key_and_a_way_out(loaded, text, message):
    with pytest.raises(InputError, match=r"site\.toml") as raised:
        loaded(text)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "text", ['broker.password = "hunter2"', 'broker.password = "hunter2', 'broker.servers = "me:hunter2@kafka:9092"']
)
def test_a_secret_in_the_file_is_refused_and_not_repeated(loaded, text):
    with pytest.raises(InputError) as raised:
        loaded(text)
    assert "hunter2" not in str(raised.value)


def test_secrets_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("SET_ONE", "hunter2")
    assert secret("SET_ONE") == "hunter2"
    with pytest.raises(InputError, match="UNSET_ONE is not set"):
        secret("UNSET_ONE")
    with pytest.raises(InputError) as raised:
        secret("hunter2")
    assert "hunter2" not in str(raised.value)
