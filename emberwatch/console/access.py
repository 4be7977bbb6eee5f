"""Who may read the console and send commands: this machine, or whoever has the token; never another site's page."""

import hmac
from ipaddress import ip_address

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from schemas.errors import InputError

TOKEN_VARIABLE = "EMBERWATCH_CONSOLE_TOKEN"
SHORTEST_TOKEN = 16
COOKIE = "emberwatch-session"
SESSION_S = 400 * 86_400  # the longest that browsers allow: a wall display must not sign itself out
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _SignIn(msgspec.Struct):
    token: str


class Access:
    def __init__(self, host: str = "127.0.0.1", token: str = "") -> None:
        if not token and not _is_loopback(host):
            raise InputError(f"other machines could reach the console on '{host}': set {TOKEN_VARIABLE} to allow that")
        if token and len(token) < SHORTEST_TOKEN:
            raise InputError(f"{TOKEN_VARIABLE} needs at least {SHORTEST_TOKEN} characters")
        self.host = host
        self._session = _session_of(token) if token else None

    def protect(self, app: web.Application) -> None:
        app.middlewares.append(self._check)
        app.on_response_prepare.append(_add_headers)
        app.router.add_post("/session", self._sign_in)

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Without this, a site could point its own name at 127.0.0.1 and count as the same origin.
        if self._session is None and not _is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text=f"Open the console as localhost, or set {TOKEN_VARIABLE}.")
        origin = request.headers.get("Origin")
        if origin is not None and origin.partition("://")[2] != request.host:
            raise web.HTTPForbidden(text="Other sites' pages may not use the console.")
        if request.method == "POST" and request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.")
        if request.path.startswith("/api/"):
            if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
                raise web.HTTPForbidden(text="Other sites' pages may not use the console.")
            bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
            if not self._admits(_session_of(bearer) if bearer else request.cookies.get(COOKIE, "")):
                raise web.HTTPUnauthorized(
                    text="The token is missing or wrong.", headers={"WWW-Authenticate": "Bearer"}
                )
        return await handler(request)

    async def _sign_in(self, request: web.Request) -> web.Response:
        session = _session_of(msgspec.json.decode(await request.read(), type=_SignIn).token)
        if not self._admits(session):
            raise web.HTTPUnauthorized(text="That is not the token.")
        response = web.Response(status=204)
        secure = request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(COOKIE, session, max_age=SESSION_S, httponly=True, samesite="Strict", secure=secure)
        return response

    def _admits(self, session: str) -> bool:
        return self._session is None or (session.isascii() and hmac.compare_digest(session, self._session))


def _session_of(token: str) -> str:
    """The cookie holds this rather than the token, and stays good through a restart."""
    return hmac.new(token.encode(errors="replace"), b"emberwatch console session", "sha256").hexdigest()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
