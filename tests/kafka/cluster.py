"""Real Apache Kafka on loopback, fetched through Maven. `python -m tests.kafka.cluster` runs one in the foreground."""

import argparse
import asyncio
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from schemas.config.broker import Broker
from schemas.errors import InputError
from streams.kafka.clients import admin_client

POM = Path(__file__).with_name("pom.xml")
HOME = Path(__file__).parents[2] / ".kafka"
CLUSTER_ID = "ZW1iZXJ3YXRjaC1sb2NhbA"
USERNAME, PASSWORD = "emberwatch", "only-for-tests"
START_TIMEOUT_S = 240


def libraries():
    """The folder of Kafka's jars, fetched on first use."""
    missing = [tool for tool in ("java", "mvn") if not shutil.which(tool)]
    if missing:
        raise InputError(f"a local Kafka needs Java 17 and Maven, and {' and '.join(missing)} cannot be found")
    folder = HOME / re.findall("<version>(.*)</version>", POM.read_text())[-1]
    if not folder.is_dir():
        print(f"Fetching Apache Kafka {folder.name} through Maven...", file=sys.stderr)
        HOME.mkdir(exist_ok=True)
        partial = tempfile.mkdtemp(dir=HOME)
        fetch = ["mvn", "-q", "-B", "-f", POM, "dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
        subprocess.run(fetch, check=True)
        Path(partial).rename(folder)
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster:
    """KRaft nodes that keep their data in a folder. With `secure`, each also listens for TLS and for SASL over TLS."""

    def __init__(self, folder, size=1, port=None, secure=False, settings=None, fast=False):
        self.folder, self.secure, self.settings, self.fast = Path(folder), secure, settings or {}, fast
        listeners = ["PLAINTEXT", "CONTROLLER", *(["SSL", "SASL_SSL"] if secure else [])]
        self.ports = [{listener: free_port() for listener in listeners} for _ in range(size)]
        if port:
            self.ports[0]["PLAINTEXT"] = port
        self.certificate, self.key = self.folder / "certificate.pem", self.folder / "key.pem"
        self.processes = {}

    @property
    def servers(self):
        return self.listening("PLAINTEXT")

    def listening(self, listener):
        return ",".join(f"127.0.0.1:{ports[listener]}" for ports in self.ports)

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.secure:
            self._make_certificate()
        try:
            for node in range(len(self.ports)):
                self._format(node)
                self.start(node)
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in list(self.processes):
            self.stop(node, signal.SIGKILL)

    def start(self, node):
        with (self.folder / f"{node}.log").open("a") as log:
            command = self._java("kafka.Kafka", self._properties(node))
            self.processes[node] = subprocess.Popen(command, stdout=log, stderr=log)

    def stop(self, node, how=signal.SIGTERM):
        process = self.processes.pop(node)
        process.send_signal(how)
        process.wait()

    def wait_until_ready(self):
        deadline = time.monotonic() + START_TIMEOUT_S
        while asyncio.run(self._count_brokers()) < len(self.processes):
            if time.monotonic() > deadline or any(each.poll() is not None for each in self.processes.values()):
                logs = "".join((self.folder / f"{node}.log").read_text()[-2000:] for node in self.processes)
                raise InputError(f"Kafka did not start on {self.servers}:\n{logs}")
            time.sleep(0.3)

    async def _count_brokers(self):
        try:
            async with admin_client(Broker(servers=self.servers)) as admin:
                return len((await admin.describe_cluster())["brokers"])
        except Exception:  # a starting broker fails in many ways
            return 0

    def _java(self, *arguments):
        # The first compiler tier alone starts in half the time, which suits tests; `fast` suits long runs.
        tiers = [] if self.fast else ["-XX:TieredStopAtLevel=1"]
        return ["java", "-Xmx1g", "-XX:+UseSerialGC", *tiers, "-cp", f"{libraries()}/*", *arguments]

    def _properties(self, node):
        return self.folder / f"{node}.properties"

    def _format(self, node):
        replicas = len(self.ports)
        voters = (f"{each}@127.0.0.1:{ports['CONTROLLER']}" for each, ports in enumerate(self.ports))
        settings = {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports[node].items()),
            "log.dirs": self.folder / f"data-{node}",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 2,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.num.partitions": 2,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": 1,
        }
        settings |= (self._security() if self.secure else {}) | self.settings
        self._properties(node).write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        arguments = ["format", "-t", CLUSTER_ID, "-c", self._properties(node), "--ignore-formatted"]
        if self.secure:
            arguments += ["--add-scram", f"SCRAM-SHA-512=[name={USERNAME},password={PASSWORD}]"]
        subprocess.run(self._java("kafka.tools.StorageTool", *arguments), check=True, capture_output=True)

    def _security(self):
        modules = "org.apache.kafka.common.security"
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificate,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{modules}.scram.ScramLoginModule required;",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{modules}.plain.PlainLoginModule required user_{USERNAME}="{PASSWORD}";'
            ),
        }

    def _make_certificate(self):
        """One self-signed certificate serves as the authority, the brokers' and the clients'."""
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            [*request.split(), "-keyout", self.key, "-out", self.certificate], check=True, capture_output=True
        )
        (self.folder / "keystore.pem").write_text(self.key.read_text() + self.certificate.read_text())


def main():
    parser = argparse.ArgumentParser(description="Run a local Kafka until Ctrl-C. Its data is kept in .kafka/.")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--fetch", action="store_true", help="only fetch Kafka")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        libraries()
        if options.fetch:
            return
        socket.create_server(("127.0.0.1", options.port)).close()  # fails if the port is taken
        settings = {"auto.create.topics.enable": "true"}
        with Cluster(HOME / f"port-{options.port}", port=options.port, settings=settings, fast=True) as cluster:
            print(f"Kafka is ready on {cluster.servers}. Ctrl-C stops it.", flush=True)
            try:
                sys.exit(cluster.processes[0].wait())
            except KeyboardInterrupt:
                cluster.stop(0)
    except (InputError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot run Kafka on 127.0.0.1:{options.port}: {error}")


if __name__ == "__main__":
    main()
