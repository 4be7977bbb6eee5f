"""A real Mosquitto on loopback, and clients that play devices."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.kafka.cluster import free_port
from tests.waiting import eventually


def _program():
    if not (found := shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs mosquitto: run tests/install-programs")
    return found


class Mosquitto:
    """Keeps its sessions in a folder, written at each change, so that they outlive a kill."""

    def __init__(self, folder, *lines, persistent=False):
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"mqtt://127.0.0.1:{self.port}"
        settings = [f"user {getpass.getuser()}", "max_queued_messages 0", "set_tcp_nodelay true"]
        if persistent:
            settings += ["persistence true", f"persistence_location {folder}/", "autosave_on_changes true"]
            settings += ["autosave_interval 1"]
        settings += [f"listener {self.port} 127.0.0.1", *(lines or ["allow_anonymous true"])]
        (folder / "mosquitto.conf").write_text("\n".join([*settings, ""]))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self.folder / "mosquitto.log").open("a") as log:
            command = [_program(), "-c", self.folder / "mosquitto.conf"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        eventually(lambda: self.process.poll() is not None or self._listens())
        assert self.process.poll() is None, (self.folder / "mosquitto.log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def device(self, will=None, prepare=None):
        client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        if will:
            client.will_set(*will, qos=1, retain=True)
        if prepare:
            prepare(client)
        client.connect("127.0.0.1", self.port)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.loop_start()
        try:
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def publish(self, messages, retain=False, prepare=None):
        """Topics and payloads. Returns when the broker has them all."""
        with self.device(prepare=prepare) as client:
            for sent in [client.publish(topic, payload, qos=1, retain=retain) for topic, payload in messages]:
                sent.wait_for_publish(60)

    def _listens(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False
