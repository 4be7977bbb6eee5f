"""A persistent MQTT session, whose messages are acknowledged by hand."""

import asyncio
import logging
import socket
import ssl
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from schemas.config.mqtt import Mqtt
from schemas.config.section import secret
from schemas.flags import ONLINE
from schemas.messages.mqtt import BROKER, Received
from streams.kafka.clients import tls_context

log = logging.getLogger(__name__)

KEEP_ALIVE_S = 5  # a broker that hangs is noticed within twice this
SESSION_S = 7 * 86_400  # how long the broker keeps messages for us
MOST_UNACKNOWLEDGED = 10_000  # Mosquitto's own 20 would have each message wait for Kafka
RETRY_S, TICK_S = 1.0, 0.25
READS_AT_ONCE = 1000
MOST_WAITING = 200_000  # QoS 0 has no such window, so past this the socket is not read


class Delivery(NamedTuple):
    message: Received
    packet_id: int  # 0 where no acknowledgement is due
    connection: int


class Subscription:
    """Drives paho from the event loop, and fills a queue. Each change of the connection is a message in it too."""

    def __init__(self, settings: Mqtt, client_id: str, filters: list[str]) -> None:
        self._settings, self._filters = settings, filters
        self._waiting: deque[Delivery] = deque()
        self._loop, self._filled = asyncio.get_running_loop(), asyncio.Event()
        self._connection, self.state = 0, ""
        self._is_v5 = settings.version == "5"
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if self._is_v5 else False,
            protocol=MQTTProtocolVersion.MQTTv5 if self._is_v5 else MQTTProtocolVersion.MQTTv311,
            manual_ack=True,
        )
        if settings.username:
            client.username_pw_set(settings.username, secret(settings.password_env))
        if settings.uses_tls:
            client.tls_set_context(tls_context(settings.ca_file, settings.cert_file, settings.key_file))
        client.on_connect, client.on_subscribe, client.on_message = self._connected, self._subscribed, self._received
        client.on_disconnect = self._disconnected
        client.on_socket_close = lambda _, __, closing: self._stop_reading(closing)

    def __len__(self) -> int:
        return len(self._waiting)

    async def stay_connected(self) -> None:
        options: dict[str, Any] = {}
        if self._is_v5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval, properties.ReceiveMaximum = SESSION_S, MOST_UNACKNOWLEDGED
            options = {"clean_start": False, "properties": properties}
        while True:
            try:
                await asyncio.to_thread(self._client.connect, *self._settings.address, KEEP_ALIVE_S, **options)
            except (OSError, ValueError) as error:
                self._tell(f"unreachable ({error})")
            else:
                await self._serve()
            await asyncio.sleep(RETRY_S)

    async def take(self, most: int, patience_s: float) -> list[Delivery]:
        self._filled.clear()
        if not self._waiting:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience_s):
                    await self._filled.wait()
        return [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]

    def acknowledge(self, deliveries: list[Delivery]) -> None:
        self._send_at_once(False)  # so that the system gathers them into a few packets
        for _, packet_id, connection in deliveries:
            if packet_id and connection == self._connection:  # on a later one, the id may be another message's
                self._client.ack(packet_id, 1)
        self._send_at_once(True)

    def _send_at_once(self, at_once: bool) -> None:
        if isinstance(connection := self._client.socket(), socket.socket):
            with suppress(OSError):  # it has just been lost, which the next read finds out
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, at_once)

    async def _serve(self) -> None:
        client = self._client
        try:
            while isinstance(connection := client.socket(), socket.socket):
                if len(self._waiting) < MOST_WAITING:
                    self._loop.add_reader(connection.fileno(), self._read, connection)
                await asyncio.sleep(TICK_S)
                if client.socket():
                    self._read(connection)  # first, or a pause of our own would pass for the broker's silence
                    client.loop_misc()
        except asyncio.CancelledError:
            client.on_disconnect = None
            client.disconnect()
            raise

    def _read(self, connection: socket.socket) -> None:
        client, waiting = self._client, self._waiting
        for _ in range(READS_AT_ONCE):
            if (before := len(waiting)) >= MOST_WAITING:
                self._stop_reading(connection)
                return
            client.loop_read()
            if len(waiting) == before or client.socket() is not connection:
                break
        if client.socket() is connection:
            client.loop_write()
        if client.socket() is connection and isinstance(connection, ssl.SSLSocket) and connection.pending():
            self._loop.call_soon(self._read, connection)  # already decrypted, so the socket will not wake us

    def _stop_reading(self, connection: Any) -> None:
        if connection.fileno() >= 0:
            self._loop.remove_reader(connection.fileno())

    def _put(self, message: Received, packet_id: int = 0) -> None:
        self._waiting.append(Delivery(message, packet_id, self._connection))
        self._filled.set()

    def _received(self, _: Client, __: Any, message: MQTTMessage) -> None:
        with suppress(UnicodeError):  # a broker must not pass such a topic on
            received = Received(message.topic, bytes(message.payload), message.retain)
            self._put(received, message.mid if message.qos else 0)

    def _connected(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._tell(f"refusing the connection ({reason})")
        else:
            self._send_at_once(True)
            client.subscribe([(topic, 1) for topic in self._filters])

    def _subscribed(self, _: Client, __: Any, ___: int, reasons: list[ReasonCode], ____: Any) -> None:
        refused = [topic for topic, reason in zip(self._filters, reasons, strict=False) if reason.is_failure]
        self._tell(f"refusing the subscription to {', '.join(refused)}" if refused else ONLINE)

    def _disconnected(self, *_: Any) -> None:
        self._connection += 1
        if self.state in ("", ONLINE):
            self._tell("lost" if self.state else "closing the connection; check TLS and the protocol's version")

    def _tell(self, state: str) -> None:
        if state != self.state:
            level = logging.INFO if state == ONLINE else logging.WARNING
            log.log(level, "The MQTT broker of %s is %s", self._settings.label, state)
            self.state = state
            self._put(Received(BROKER, state.encode()))
