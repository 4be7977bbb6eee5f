"""One signed request to one receiver. Its address and secrets never leave this module, but in that request."""

import hmac
import time
from base64 import b64decode, b64encode
from urllib.parse import quote

import aiohttp
from yarl import URL

from schemas.config.outputs import Webhook, split_url
from schemas.config.section import secret
from schemas.errors import InputError
from streams.sinks.delivery import Answer
from streams.sinks.failures import REQUEST_ERRORS, describe

SHORTEST_KEY_BYTES = 24
_CONTENT_TYPES = {"json": "application/json", "cap": "application/cap+xml"}
_UNAVAILABLE = (408, 502, 503, 504)
_GONE = Answer("gone", "it answers 410 Gone, so it wants no more events")


class Receiver:
    """Posts to one address. After a 410 it makes no further request, as Standard Webhooks asks."""

    def __init__(self, settings: Webhook) -> None:
        self.settings = settings
        self._is_gone = False
        try:
            address = settings.url or secret(settings.url_env or "").strip()
            has_user = split_url(address).username is not None
            self._keys = [_key(text) for text in secret(settings.secret_env).split() or [""]]
            own_headers = {name.lower(): secret(variable).strip() for name, variable in settings.headers_env.items()}
            if not all(value.isprintable() for value in own_headers.values()):
                raise InputError("a header's value must be one line of text")
            if has_user and "authorization" in own_headers:
                raise InputError("give either a user in the url or an Authorization header")
        except InputError as error:
            raise InputError(f"webhook {settings.name}: {error}") from None
        self._url = URL(address, encoded=address.isascii())  # a signed address must arrive exactly as it was given
        self._headers = {"user-agent": "emberwatch", "content-type": _CONTENT_TYPES[settings.format]} | own_headers
        self._timeout = aiohttp.ClientTimeout(total=settings.timeout_s)

    async def post(self, session: aiohttp.ClientSession, event_id: str, body: bytes) -> Answer:
        if self._is_gone:
            return _GONE
        message_id, timestamp = quote(event_id), str(int(time.time()))
        signed = f"{message_id}.{timestamp}.".encode() + body
        signatures = " ".join(f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in self._keys)
        headers = {"webhook-id": message_id, "webhook-timestamp": timestamp, "webhook-signature": signatures}
        try:
            async with session.post(
                self._url, data=body, headers=self._headers | headers, timeout=self._timeout, allow_redirects=False
            ) as response:
                status = response.status
        except REQUEST_ERRORS as error:
            return Answer("unavailable", describe(error))
        if 200 <= status < 300:
            return Answer("accepted")
        if status == 410:
            self._is_gone = True
            return _GONE
        cause = f"status {status}" + (", and redirects are not followed" if 300 <= status < 400 else "")
        retry_after = response.headers.get("retry-after")
        if status == 429:
            return Answer("limited", cause, retry_after)
        return Answer("unavailable" if status in _UNAVAILABLE else "refused", cause, retry_after)


def _key(text: str) -> bytes:
    encoded = text.removeprefix("whsec_").rstrip("=")
    try:
        key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < SHORTEST_KEY_BYTES:
        raise InputError(
            f"its secret must be {SHORTEST_KEY_BYTES} or more random bytes in base64: "
            "make one with `echo whsec_$(openssl rand -base64 32)`"
        )
    return key
