"""`sink notify` as a process, between Kafka, an SMTP server and a push service. All listen on loopback."""

import asyncio
import json
import time

import pytest
from aiokafka import AIOKafkaConsumer

from schemas.config.contacts import Contact, duty_minutes
from schemas.errors import InputError
from streams.sinks.notify.channel import Channel
from streams.sinks.notify.messages import Message
from tests.kafka.cluster import free_port
from tests.streams.sinks.samples import incident
from tests.streams.sinks.servers import Mailbox
from tests.waiting import eventually


@pytest.fixture
def mailbox():
    with Mailbox() as box:
        yield box


def ntfy(port):
    return f"ntfy://127.0.0.1:{port}/hidden?mode=private"


def pushed(server):
    return [json.loads(request.body)["title"] for request in server.accepted]


def contacts(after_s):
    return f"""notify.console_url = "https://ember.example"
    contacts = [{{name = "guard", url_env = "GUARD"}}, {{name = "boss", url_env = "BOSS", after_s = {after_s}}}]"""


@pytest.fixture
def read(broker, prefix):
    async def run(topic):
        async with AIOKafkaConsumer(prefix + topic, bootstrap_servers=broker, auto_offset_reset="earliest") as consumer:
            return [
                json.loads(each.value) for all_ in (await consumer.getmany(timeout_ms=500)).values() for each in all_
            ]

    return lambda topic: asyncio.run(run(topic))


def test_escalation_survives_a_crash_and_is_on_record(publish, start_sink, scripted, mailbox, read):
    phone = scripted(lambda _: 200)
    addresses = {"GUARD": ntfy(phone.server_port), "BOSS": mailbox.url}
    sink = start_sink("notify", settings=contacts(3600), **addresses)
    where = {"room": "<b>stock</b>\r\nBcc: x@example.org", "storey": "L1"}
    publish(("alarms", b"junk"), incident("walk", test=True), incident(**where))
    eventually(lambda: read("notices"))
    sink.kill()
    assert not mailbox

    start_sink("notify", settings=contacts(1), **addresses)
    (mail,) = eventually(lambda: mailbox)
    publish(incident(change="acknowledged", second=1, acknowledged=True, by="Desk", **where))
    eventually(lambda: len(mailbox) == len(phone.accepted) == 2)
    publish(incident(change="closed", second=2, by="Desk", verdict="fire", **where))
    notices = eventually(lambda: len(found := read("notices")) == 6 and found)

    place = "<b>stock</b> Bcc: x@example.org, storey L1, north"
    titles = [f"{what}: {place}" for what in ("FIRE ALARM", "Fire alarm acknowledged", "Fire alarm closed")]
    assert pushed(phone) == [each["subject"] for each in mailbox] == titles
    assert [request.headers["x-priority"] for request in phone.accepted] == ["max", None, None]
    assert phone.accepted[0].headers["x-click"] == "https://ember.example/#incident?id=a"
    assert (mail["x-priority"], mail["bcc"], mail.get_content_type()) == ("1", None, "text/plain")
    assert "CO 21 ppm" in mail.get_content() and "Acknowledged by Desk" in mailbox[1].get_content()
    assert [each["details"]["contact"] for each in notices[:2]] == ["guard", "boss"]
    assert all(each["details"]["delivered"] and each["details"]["incidents"] == ["a"] for each in notices)


def test_a_contact_that_is_down_is_passed_over_and_is_a_fault(publish, start_sink, scripted, mailbox, read):
    port = free_port()
    sink = start_sink("notify", settings=contacts(3600), GUARD=ntfy(port), BOSS=mailbox.url)
    publish(incident())
    (raised,) = eventually(lambda: mailbox and read("faults"))
    assert (raised["kind"], raised["recipient"]) == ("unreachable", "contact-guard")

    answers = iter([429, 429])  # it comes back slow, and short of its rate
    phone = scripted(lambda _: time.sleep(0.5) or next(answers, 200), port)
    eventually(lambda: [each["change"] for each in read("faults")] == ["raised", "cleared"])
    sink.stop()
    told = [(each["details"]["contact"], each["details"]["delivered"]) for each in read("notices")]
    assert told == [("guard", False), ("boss", True), ("guard", True)] and len(phone.accepted) == 1
    assert "hidden" not in sink.log.read_text() + json.dumps([raised, read("notices")])


def test_a_sink_that_starts_without_kafka_tells_of_the_outage(start_sink, scripted, mailbox):
    phone = scripted(lambda _: 200)
    addresses = {"GUARD": ntfy(phone.server_port), "BOSS": mailbox.url}
    sink = start_sink(
        "notify", settings=contacts(0), servers=f"127.0.0.1:{free_port()}", outage_after_s=0.1, **addresses
    )
    eventually(lambda: mailbox and phone.accepted)
    assert pushed(phone) == ["NO FIRE DETECTION: every site"] and "broker is unreachable" in mailbox[0].get_content()
    assert sink.health()[1]["notify"] == "starting"
    sink.stop()


def test_one_command_tries_each_contact(emberwatch, tmp_path, monkeypatch, scripted, mailbox):
    (tmp_path / "site.toml").write_text(contacts(3600))
    monkeypatch.setenv("GUARD", ntfy(scripted(lambda _: 403).server_port))
    monkeypatch.setenv("BOSS", mailbox.url)
    done = emberwatch("sink", "notify", "--test", "--config", tmp_path / "site.toml", status=1)
    assert done.stdout.splitlines() == ["guard: NOT SENT: ntfy status 403", "boss: sent by E-Mail"]
    assert mailbox[0]["subject"].startswith("TEST") and "hidden" not in done.stderr


@pytest.mark.parametrize(
    ("address", "status", "result", "found"),
    [
        ("gotify://127.0.0.1:{}/token", 200, "accepted", '"priority": 10'),
        ("gotify://127.0.0.1:{}/token?priority=low", 200, "accepted", '"priority": 0'),
        ("json://127.0.0.1:{}?format=html", 200, "accepted", "&lt;b&gt;"),
        ("json://127.0.0.1:{}?format=markdown", 200, "accepted", r"\\[x\\]"),
        ("json://127.0.0.1:{}", 429, "limited", "<b>[x]"),
    ],
)
async def test_each_service_gets_top_priority_and_text_as_text(scripted, monkeypatch, address, status, result, found):
    server = scripted(lambda _: status)
    monkeypatch.setenv("URL", address.format(server.server_port))
    answer = await Channel(Contact("guard", "URL")).send(Message("FIRE", "<b>[x](y)", "alarm", ""))
    assert answer.result == result and found in server.requests[0].body.decode()


def test_a_bad_address_is_not_repeated(monkeypatch, capsys):
    monkeypatch.setenv("URL", "hidden://hidden")
    with pytest.raises(InputError, match="contact guard: its url_env") as caught:
        Channel(Contact("guard", "URL"))
    assert "hidden" not in str(caught.value) + capsys.readouterr().err


@pytest.mark.parametrize(
    "typed", ["sat, sun 8:00 \u2013 18:00", "Saturday to Sunday: 08.00-18.00", " SA-SU 08:00 to 18:00"]
)
def test_hours_as_people_type_them(typed):
    assert duty_minutes(typed) == duty_minutes(("Sat 08:00-18:00", "Sun 08:00-18:00"))


@pytest.mark.parametrize("typed", [" ", "8-18", "S 08:00-18:00", "Mon 25:00-06:00", "nights", "08:00"])
def test_hours_that_are_unclear_are_refused(typed):
    with pytest.raises(InputError, match="cannot read the hours"):
        duty_minutes(typed)


@pytest.mark.parametrize(
    ("guard", "complaint"),
    [
        ("", None),
        ("sites = ['north']", "site 'south' has no contact"),
        ("zones = ['east']", "site 'north', in 'b', has no contact"),
        ("hours = 'Mon-Fri'", "site 'north' finds no contact on duty Sat 00:00 to Mon 00:00 (Europe/Berlin)"),
    ],
)
def test_check_finds_where_and_when_an_alarm_would_reach_nobody(emberwatch, tmp_path, guard, complaint):
    (tmp_path / "site.toml").write_text(f"""
        sites.north = {{time_zone = "Europe/Berlin", rooms.a.zone = "east", rooms.b.zone = "west"}}
        sites.south = {{}}
        [[contacts]]
        name = "guard"
        url_env = "GUARD_URL"
        {guard}""")
    done = emberwatch("check", tmp_path / "site.toml", status=2 if complaint else 0)
    assert "GUARD_URL is not set" in done.stdout and (complaint or "") in done.stderr
