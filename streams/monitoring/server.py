"""/metrics and /health over HTTP."""

from aiohttp import web
from prometheus_client import disable_created_metrics
from prometheus_client.aiohttp import make_aiohttp_handler

from schemas.config.outputs import Monitoring
from schemas.errors import InputError
from streams.monitoring.vitals import Vitals


async def serve(settings: Monitoring, vitals: Vitals) -> web.AppRunner:
    """Listen, if a port is set, until the result's `cleanup` is awaited.

    The answers come from the loop that does the work, so a process that hangs gives none.
    """

    async def health(_: web.Request) -> web.Response:
        parts = vitals.health(settings.stalled_after_s)
        healthy = all(state == "ok" for state in parts.values())
        return web.json_response({"healthy": healthy, "parts": parts}, status=200 if healthy else 503)

    disable_created_metrics()  # type: ignore[no-untyped-call]
    app = web.Application()
    app.add_routes([web.get("/health", health), web.get("/metrics", make_aiohttp_handler(vitals.registry))])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    if settings.port is not None:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            await runner.cleanup()
            raise InputError(f"cannot serve metrics on {settings.host}:{settings.port}: {error.strerror}") from error
    return runner
