"""`emberwatch source mqtt` between a real Mosquitto and a real Kafka."""

import json
import signal
import socket
import subprocess

import pytest

from tests.kafka.cluster import Cluster
from tests.streams.sources.mosquitto import Mosquitto
from tests.streams.sources.source import ZIGBEE, Source
from tests.waiting import eventually


@pytest.fixture
def source(tmp_path, broker, prefix):
    return Source(tmp_path, broker, prefix)


def numbered(first, end):
    return [("zigbee2mqtt/hall", json.dumps({"co": 1, "sequence": number})) for number in range(first, end)]


def test_alarms_wills_and_a_lost_broker_reach_the_topics(source, tmp_path, start_worker):
    def faults():
        return [(fault["kind"], fault["change"], fault["nodes"]) for fault in source.written("faults")]

    with Mosquitto(tmp_path) as mosquitto:
        mosquitto.publish([("zigbee2mqtt/old", '{"temperature": 90}')], retain=True)
        with source.running(mosquitto.url) as process:
            start_worker()
            with mosquitto.device(will=("zigbee2mqtt/l1/hall/availability", "offline")) as device:
                device.publish("zigbee2mqtt/l1/hall", "Online", qos=1)
                device.publish("zigbee2mqtt/l1/hall", '{"smoke_state": "alarm"}', qos=1).wait_for_publish(60)
                alarm = eventually(lambda: source.written("alarms"), 180)[0]
                assert (alarm["site"], alarm["node"], alarm["level"]) == ("north", "l1/hall", "alarm")
                device.socket().shutdown(socket.SHUT_RDWR)
                eventually(lambda: faults() == [("silent-node", "raised", ["l1/hall"])])
            mosquitto.kill()
            eventually(lambda: ("dead-gateway", "raised", ["l1/hall"]) in faults())
            assert source.metric("connected") == 0
            mosquitto.start()
            eventually(lambda: ("dead-gateway", "cleared", ["l1/hall"]) in faults())
            assert ["not JSON" in reject["reason"] for reject in source.written("rejects")] == [True]
            assert "old" not in {reading["node"] for reading in source.written("readings")}
            process.terminate()
            assert process.wait(30) == 0


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_nothing_is_lost_when_the_source_or_mosquitto_is_killed(source, tmp_path, protocol):
    lines = f'{ZIGBEE}\nprotocol = "{protocol}"'
    with Mosquitto(tmp_path, persistent=True) as mosquitto:
        with source.running(mosquitto.url, lines):
            mosquitto.publish(numbered(0, 100))
        mosquitto.publish(numbered(100, 150))
        with source.running(mosquitto.url, lines) as process:
            process.send_signal(signal.SIGSTOP)  # so that the broker dies with messages in its care
            mosquitto.publish(numbered(150, 200))
            mosquitto.publish([("other", "the save that follows this holds all before it")], retain=True)
            mosquitto.kill()
            mosquitto.start()
            process.send_signal(signal.SIGCONT)
            mosquitto.publish(numbered(200, 250))
            eventually(lambda: source.sequences() == list(range(250)))


def test_nothing_is_acknowledged_while_kafka_is_dead(tmp_path):
    with Cluster(tmp_path / "kafka") as kafka, Mosquitto(tmp_path) as mosquitto:
        source = Source(tmp_path, kafka.servers, "emberwatch.")
        with source.running(mosquitto.url):
            kafka.stop(0, signal.SIGKILL)
            mosquitto.publish(numbered(0, 100))
            eventually(lambda: source.metric("messages") + source.metric("waiting") >= 100)
        with source.running(mosquitto.url, healthy=False):  # the first was killed with them all in its hands
            mosquitto.publish(numbered(100, 200))
            kafka.start(0)
            kafka.wait_until_ready()
            eventually(lambda: source.get("health")[0] == 200, 120)
            eventually(lambda: source.sequences() == list(range(200)))


def test_tls_and_passwords_and_a_fault_when_either_is_wrong(source, tmp_path):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    for command in (f"{request} -keyout key.pem -out ca.pem", "mosquitto_passwd -c -b users ember right"):
        subprocess.run(command.split(), check=True, capture_output=True, cwd=tmp_path)
    secured = f"certfile {tmp_path}/ca.pem", f"keyfile {tmp_path}/key.pem", f"password_file {tmp_path}/users"

    def sign_in(client):
        client.tls_set(str(tmp_path / "ca.pem"))
        client.username_pw_set("ember", "right")

    with Mosquitto(tmp_path, *secured) as mosquitto:
        url, lines = mosquitto.url.replace("mqtt:", "mqtts:"), f'{ZIGBEE}\nusername = "ember"\n'
        for more, password, reason in (("", "right", "certificate"), ('ca_file = "ca.pem"', "wrong", "refusing")):
            with source.running(url, lines + more, healthy=False, EMBERWATCH_MQTT_PASSWORD=password):
                eventually(lambda reason=reason: any(reason in state for state in source.broker_states()))
        with source.running(url, lines + 'ca_file = "ca.pem"', EMBERWATCH_MQTT_PASSWORD="right"):
            mosquitto.publish(numbered(0, 3), prepare=sign_in)
            eventually(lambda: source.sequences() == [0, 1, 2])
