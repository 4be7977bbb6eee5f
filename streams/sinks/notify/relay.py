"""Alertmanager's alerts to one person. It needs no Kafka and no other sink, since it tells when those have stopped."""

import asyncio
import logging

import msgspec
from aiohttp import web

from schemas.config.contacts import Contact
from schemas.errors import InputError
from streams.sinks.notify.channel import Channel
from streams.sinks.notify.messages import Alerted, of_alerts

log = logging.getLogger(__name__)


class _Notification(msgspec.Struct):
    alerts: list[Alerted]


async def relay(contact: Contact, host: str, port: int) -> None:
    """Alertmanager retries what is answered with a 5xx, so nothing is kept here."""
    channel = Channel(contact)

    async def take(request: web.Request) -> web.Response:
        try:
            alerts = msgspec.json.decode(await request.read(), type=_Notification).alerts
        except ValueError as error:
            raise web.HTTPBadRequest(text=f"not Alertmanager's notification: {error}") from None
        if alerts and (answer := await channel.send(of_alerts(alerts))).result != "accepted":
            log.warning("an alert was not sent: %s", answer.cause)
            raise web.HTTPServiceUnavailable(text=answer.cause)
        return web.Response()

    async def health(_: web.Request) -> web.Response:
        return web.json_response({"healthy": True})

    app = web.Application()
    app.add_routes([web.post("/alerts", take), web.get("/health", health)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        await asyncio.Event().wait()
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    finally:
        await runner.cleanup()
