"""Connecting any aiokafka client to the configured broker."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import aiokafka.admin.client
import aiokafka.client
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from schemas.config.broker import Broker
from schemas.config.section import secret
from schemas.errors import InputError

CONNECT_TIMEOUT_S = 20

# Asking about a missing topic would create it with the broker's defaults, and aiokafka has no setting against that.
for _module in (aiokafka.client, aiokafka.admin.client):
    _module.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)


def client_options(broker: Broker) -> dict[str, Any]:
    """Keyword arguments for a consumer, a producer or an admin client."""
    options: dict[str, Any] = {"bootstrap_servers": broker.addresses, "security_protocol": "PLAINTEXT"}
    if broker.uses_tls:
        context = tls_context(broker.ca_file, broker.cert_file, broker.key_file)
        options |= {"security_protocol": "SSL", "ssl_context": context}
    if broker.username:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": broker.sasl_mechanism,
            "sasl_plain_username": broker.username,
            "sasl_plain_password": secret(broker.password_env),
        }
    return options


@asynccontextmanager
async def admin_client(broker: Broker) -> AsyncIterator[AIOKafkaAdminClient]:
    """A started admin client, or an InputError that says why there is none."""
    admin = AIOKafkaAdminClient(**client_options(broker), request_timeout_ms=CONNECT_TIMEOUT_S * 1000)
    try:
        await _connect(admin, broker)
        yield admin
    finally:
        await admin.close()


def safe_producer(broker: Broker, **options: Any) -> AIOKafkaProducer:
    """A producer whose acknowledged messages are on every in-sync replica, once and in order."""
    return AIOKafkaProducer(**client_options(broker), enable_idempotence=True, **options)


def tls_context(ca_file: Path | None, cert_file: Path | None, key_file: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
        # Python 3.13 turns this on, and it refuses ordinary private authorities. Chain and name are still checked.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if cert_file:
            context.load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        files = ", ".join(str(file) for file in (ca_file, cert_file, key_file) if file)
        raise InputError(f"cannot read the broker's certificates ({files}): {error}") from error
    return context


class _LastComplaint(logging.Handler):
    """aiokafka raises one error for every failure to connect, and only logs the cause."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.text = str(record.args[-1]) if isinstance(record.args, tuple) and record.args else record.getMessage()


async def _connect(admin: AIOKafkaAdminClient, broker: Broker) -> None:
    log, complaint = logging.getLogger("aiokafka"), _LastComplaint(logging.WARNING)
    log.addHandler(complaint)
    try:
        await asyncio.wait_for(admin.start(), CONNECT_TIMEOUT_S)
    except (KafkaError, OSError) as error:
        cause = complaint.text or str(error) or "no answer"
        advice = "its address, TLS and password" if broker.uses_tls else "that it runs, and whether it needs TLS"
        raise InputError(f"cannot connect to Kafka at {broker.servers} ({cause}); check {advice}") from error
    finally:
        log.removeHandler(complaint)
