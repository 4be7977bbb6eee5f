"""Writing lines until the server has taken them, leaving out only those that it refuses for what they hold."""

import asyncio
import logging
import re
import time
from itertools import count
from typing import cast

from influxdb_client.client.influxdb_client_async import InfluxDBClientAsync
from influxdb_client.domain.write_precision import WritePrecision
from influxdb_client.rest import ApiException

from schemas.config.outputs import Influx
from streams.sinks.failures import REQUEST_ERRORS, describe, wait_s
from streams.sinks.offsets import OffsetTracker

BATCH_LINES = 5000
_BLAMES_THE_LINES = (400, 413, 422)
_ADVICE = {
    401: "check the token",
    403: "check that the token may write to the bucket",
    404: "check the url, org and bucket, and that the server has /api/v2/write",
}

log = logging.getLogger(__name__)


class _UnavailableError(Exception):
    def __init__(self, cause: str, retry_after: str | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Writer:
    """Writes batches to one bucket, and counts what became of each point."""

    def __init__(self, settings: Influx, token: str, offsets: OffsetTracker) -> None:
        self._bucket, self._token, self._offsets = settings.bucket, token, offsets
        self._client = InfluxDBClientAsync(
            settings.url.rstrip("/"), token, settings.org, timeout=settings.timeout_s * 1000, allow_redirects=False
        )

    async def aclose(self) -> None:
        await self._client.close()

    async def write(self, lines: list[str]) -> None:
        for start in range(0, len(lines), BATCH_LINES):
            batch = lines[start : start + BATCH_LINES]
            for failures in count(1):
                try:
                    refusals = await self._write_all_it_takes(batch)
                    break
                except _UnavailableError as error:
                    self._offsets.count("failed")
                    log.warning("influx: cannot write (%s); trying again", error)
                    await asyncio.sleep(wait_s(failures, error.retry_after))
            refused = sum(points for points, _ in refusals)
            self._offsets.count("delivered", len(batch) - refused)
            if refusals:
                self._offsets.count("refused", refused)
                log.error("influx: %d of %d points were refused: %.300s", refused, len(batch), refusals[0][1])

    async def _write_all_it_takes(self, lines: list[str]) -> list[tuple[int, str]]:
        """How many points were refused, and why. Writing a point twice does no harm."""
        reason = await self._post(lines)
        if reason is None:
            return []
        # The last count is the server's own: names are quoted before it, and some versions add text after it.
        dropped = re.findall(r"\bdropped=(\d+)", reason)
        if dropped and "partial write" in reason and "unable to parse" not in reason:  # it has kept the others
            return [(min(int(dropped[-1]), len(lines)), reason)]
        if len(lines) > 1:
            half = len(lines) // 2
            return await self._write_all_it_takes(lines[:half]) + await self._write_all_it_takes(lines[half:])
        # A server that refuses a flawless point as well is set up wrongly, and that must not cost any data.
        if await self._post([f"sink_probe accepted=true {time.time_ns() // 1_000_000}"]) is not None:
            raise _UnavailableError("it refuses every point: check the url, org and bucket")
        return [(1, reason)]

    async def _post(self, lines: list[str]) -> str | None:
        """The server's reason, if it refuses any of the lines."""
        try:
            stored = await self._client.write_api().write(
                self._bucket, record="\n".join(lines).encode(), write_precision=cast(WritePrecision, "ms")
            )
        except ApiException as error:
            if error.status in _BLAMES_THE_LINES:
                reason = error.message.decode(errors="replace") if isinstance(error.message, bytes) else error.message
                return str(reason).replace(self._token, "***") if self._token else str(reason)
            advice = f": {_ADVICE[error.status]}" if error.status in _ADVICE else ""
            raise _UnavailableError(f"status {error.status}{advice}", error.retry_after) from None
        except REQUEST_ERRORS as error:
            raise _UnavailableError(describe(error)) from None
        if not stored:
            raise _UnavailableError("the answer is not InfluxDB's: check the url")
        return None
