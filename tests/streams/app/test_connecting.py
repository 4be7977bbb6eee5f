import json
import socket
from pathlib import Path

import pytest

from emberwatch import command_client
from schemas.errors import InputError
from tests.kafka.cluster import PASSWORD, USERNAME
from tests.kafka.fixtures import spawn_worker
from tests.streams.app.rig import Rig, ready, stop


@pytest.fixture
def recording(tmp_path):
    (tmp_path / "fire.csv").write_text("node,time,device_alarm\na,2024-05-01T10:00:00Z,1\n")
    return tmp_path / "fire.csv"


async def test_worker_and_send_over_tls_with_a_password(
    cluster, emberwatch, settings, recording, tmp_path, monkeypatch
):
    monkeypatch.setenv("EMBERWATCH_KAFKA_PASSWORD", PASSWORD)
    config = settings(f'[broker]\nca_file = "{cluster.certificate}"\nusername = "{USERNAME}"\n')
    servers = cluster.listening("SASL_SSL")
    async with Rig(cluster.servers, "secure") as rig:
        worker = spawn_worker(servers, "secure", tmp_path / "worker.log", *config)
        try:
            await ready(worker)
            emberwatch("send", recording, "--broker", servers, "--prefix", "secure", *config)
            await rig.event(level="alarm", node="a")
            await stop(worker)
        finally:
            worker.kill()
    assert PASSWORD not in worker.log.read_text()


def test_an_unreachable_broker_gets_a_sentence(emberwatch, recording):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for command in (["worker"], ["send", recording]):
            done = emberwatch(*command, "--broker", address, status=2)
            assert f"cannot connect to Kafka at {address}" in done.stderr.splitlines()[-1]


async def test_an_incident_s_site_is_found_from_the_newest_event_backwards(rig, monkeypatch):
    monkeypatch.setattr(command_client, "FIRST_STRETCH", 2)
    alarm = json.loads((Path(__file__).parents[2] / "stored-0.1.0/alarm.json").read_text())
    events = [alarm | {"incident": f"i{n}", "site": f"s{n}", "origin_incident": "i0"} for n in range(30)]
    await rig.send(events, "alarms")
    assert [await command_client.site_of(rig.broker, f"i{n}") for n in (29, 20, 0)] == ["s29", "s20", "s0"]
    with pytest.raises(InputError, match="there is no incident 'i30'"):
        await command_client.site_of(rig.broker, "i30")


async def test_a_fault_is_retired_at_its_own_site(rig):
    fault = {"type": "fault", "id": "i", "change": "raised", "kind": "silent-node", "time": "2027-01-01T00:00:00Z"}
    sites = {"f": "north", "ours": "*"}
    await rig.send([fault | {"fault": name, "site": site, "reason": ""} for name, site in sites.items()], "faults")
    assert await command_client.site_of_fault(rig.broker, "f") == "north"
    for name, message in (("ours", "of the whole service"), ("i", "there is no fault")):
        with pytest.raises(InputError, match=message):
            await command_client.site_of_fault(rig.broker, name)
