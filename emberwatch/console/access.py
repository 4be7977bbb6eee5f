"""Who may read the console and send commands: an account, the token, or this machine; never another site's page."""

import hmac
import math
import secrets
import time
from collections.abc import Callable
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import quote, unquote

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from emberwatch.console.accounts import ROLES, Account, Accounts, Role, is_password, key_of
from emberwatch.console.guesses import Guesses
from schemas.commands import Acknowledge, Close, Command, Correct, Inspect, Maintain, Withdraw
from schemas.errors import InputError
from schemas.names import MAX_NAME_LENGTH
from streams.bounded import remember

TOKEN_VARIABLE = "EMBERWATCH_CONSOLE_TOKEN"
SHORTEST_TOKEN = 16
SESSION_S = 16 * 3600  # a long shift
LONGEST_COOKIE_S = 400 * 86_400  # that browsers allow
SIGN_OUTS_KEPT = 10_000
PEOPLE_KNOWN = 12  # to one browser: more cookies would pass the servers' limit on a header
# A person signs in on top of a display, which is still signed in when that session ends.
PERSON, DISPLAY, TOKEN, BROWSER = "emberwatch-person", "emberwatch-display", "emberwatch-session", "emberwatch-browser"
ROLE_FOR: dict[type, Role] = {Inspect: "viewer"}  # any command that is not named needs an engineer
ROLE_FOR |= dict.fromkeys((Acknowledge, Close, Correct, Withdraw, Maintain), "operator")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class User(msgspec.Struct):
    """Whoever sent a request. With the token, or on loopback, nobody knows their name."""

    role: Role = "engineer"
    name: str | None = None
    ends_in_s: float | None = None
    can_sign_out: bool = True


class _SignIn(msgspec.Struct):
    token: str = ""
    name: str = ""
    password: str = ""


class Access:
    """Guards the `/api/` routes. Sessions are signed cookies, so they hold through a restart and on every console."""

    def __init__(
        self,
        host: str = "127.0.0.1",
        token: str = "",
        accounts: Accounts | None = None,
        behind_proxy: bool = False,
        now_s: Callable[[], float] = time.time,
    ) -> None:
        self.host, self.accounts = host, accounts or Accounts()
        token = token.strip()
        self._token_cookie = _token_cookie(token) if token else None
        self._behind_proxy, self._now_s = behind_proxy, now_s
        self._guesses = Guesses(now_s)
        self._signed_out: dict[str, None] = {}
        if self._is_open and (behind_proxy or not _is_loopback(host)):
            advice = f"add an account with `emberwatch user add`, or set {TOKEN_VARIABLE}"
            raise InputError(f"other machines could reach the console on '{host}': {advice}")
        if token and len(token) < SHORTEST_TOKEN:
            raise InputError(f"{TOKEN_VARIABLE} needs at least {SHORTEST_TOKEN} characters")

    def protect(self, app: web.Application) -> None:
        app.middlewares.append(self._check)
        app.on_response_prepare.append(_add_headers)
        app.router.add_get("/session", self._ways_in)
        app.router.add_post("/session", self._sign_in)
        app.router.add_delete("/session", self._sign_out)

    def user(self, request: web.Request) -> User | None:
        """As of now, so that a live connection can ask again."""
        if self._is_open:
            return User(can_sign_out=False)
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return User() if self._is_token(_token_cookie(bearer)) else None
        for purpose in (PERSON, TOKEN, DISPLAY):
            if purpose == TOKEN and self._is_token(request.cookies.get(TOKEN, "")):
                return User()
            if session := self._session(request, purpose):
                return User(session[0].role, session[0].name, session[1] - self._now_s())
        return None

    def authorize(self, request: web.Request, fields: dict[str, Any]) -> Command:
        """The command as it is sent on. What the request says of `by` and `verified` is never trusted."""
        if (user := self.user(request)) is None:
            raise _unauthorized()
        signature = {"verified": True, "by": user.name} if user.name else {"verified": False}
        command: Command = msgspec.convert(fields | signature, Command)
        needed = ROLE_FOR.get(type(command), "engineer")
        if ROLES.index(user.role) < ROLES.index(needed):
            raise web.HTTPForbidden(text=f"This needs an {needed}'s account, and {user.name} has the role {user.role}.")
        return command

    @property
    def _is_open(self) -> bool:
        return self._token_cookie is None and not self.accounts.in_use

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Without this, a site could point its own name at 127.0.0.1 and count as the same origin.
        if self._is_open and not _is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text=f"Open the console as localhost, add an account, or set {TOKEN_VARIABLE}.")
        origin = request.headers.get("Origin")
        if origin is not None and origin.partition("://")[2] != request.host:
            raise web.HTTPForbidden(text="Other sites' pages may not use the console.")
        if request.method == "POST" and request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.")
        if request.path.startswith("/api/"):
            if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
                raise web.HTTPForbidden(text="Other sites' pages may not use the console.")
            if self.user(request) is None:
                raise _unauthorized()
        return await handler(request)

    async def _ways_in(self, request: web.Request) -> web.Response:
        """Every page asks as it opens, and daily, which keeps a display signed in for good."""
        response = web.json_response({"accounts": self.accounts.in_use, "token": self._token_cookie is not None})
        if display := self._session(request, DISPLAY):
            self._begin(request, response, DISPLAY, display[0])
        return response

    async def _sign_in(self, request: web.Request) -> web.Response:
        given, response = msgspec.json.decode(await request.read(), type=_SignIn), web.Response(status=204)
        if not given.name:
            if not self._is_open and not self._is_token(_token_cookie(given.token)):
                raise web.HTTPUnauthorized(text="That is not the token.")
            _set_cookie(request, response, TOKEN, _token_cookie(given.token))
            response.del_cookie(PERSON)
            return response
        account, name = self.accounts.find(given.name), key_of(given.name)[:MAX_NAME_LENGTH]
        source = self._source(request, account)
        if wait_s := math.ceil(self._guesses.wait_s(source, name)):
            text = f"Too many wrong tries. Try again in {wait_s} s."
            raise web.HTTPTooManyRequests(text=text, headers={"Retry-After": str(wait_s)})
        if not await self._guesses.attempt(source, name, lambda: is_password(account, given.password)) or not account:
            raise web.HTTPUnauthorized(text="The name or the password is wrong.")
        response.del_cookie(PERSON)
        response.del_cookie(TOKEN)
        self._begin(request, response, DISPLAY if account.display else PERSON, account)
        known = sorted(
            (cookie for cookie in request.cookies if cookie.startswith(BROWSER)), key=request.cookies.__getitem__
        )
        for oldest in known[: 1 - PEOPLE_KNOWN]:  # a cookie's value begins with its end
            response.del_cookie(oldest)
        self._begin(request, response, BROWSER, account)
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        response = web.Response(status=204)
        on_top = self._session(request, PERSON) or self._is_token(request.cookies.get(TOKEN, ""))
        for purpose in (PERSON, TOKEN) if on_top else (DISPLAY,):
            if self._session(request, purpose):  # the browser's other tabs are still connected with it
                remember(self._signed_out, request.cookies[purpose], None, SIGN_OUTS_KEPT)
            response.del_cookie(purpose)
        return response

    def _source(self, request: web.Request, account: Account | None) -> str:
        if account and self._session(request, BROWSER, account):
            return request.cookies[_cookie_name(BROWSER, account)]
        forwarded = ",".join(request.headers.getall("X-Forwarded-For", [])) if self._behind_proxy else ""
        address = forwarded.rpartition(",")[2].strip() or request.remote or ""  # the last is the proxy's own word
        try:
            return str(ip_network((address, 64), strict=False)) if "." not in address else address  # one IPv6 host
        except ValueError:
            return address

    def _begin(self, request: web.Request, response: web.Response, purpose: str, account: Account) -> None:
        lasts_s = SESSION_S if purpose == PERSON else LONGEST_COOKIE_S
        claim = f"{int(self._now_s() + lasts_s)}~{secrets.token_hex(8)}~{quote(account.name, safe='')}"
        cookie = f"{claim}~{_signature(account.session_key, purpose + claim)}"
        _set_cookie(request, response, _cookie_name(purpose, account), cookie, lasts_s)

    def _session(self, request: web.Request, purpose: str, of: Account | None = None) -> tuple[Account, int] | None:
        """The account that a cookie proves, and when it ends."""
        cookie = request.cookies.get(_cookie_name(purpose, of), "")
        claim, _, signature = cookie.rpartition("~")
        account = of or self.accounts.find(unquote(claim.split("~", 2)[-1]))
        if not (account and cookie.isascii()) or cookie in self._signed_out:
            return None
        if not hmac.compare_digest(signature, _signature(account.session_key, purpose + claim)):
            return None
        ends_s = int(claim.partition("~")[0])
        return (account, ends_s) if self._now_s() < ends_s and (account.display or purpose != DISPLAY) else None

    def _is_token(self, cookie: str) -> bool:
        return self._token_cookie is not None and cookie.isascii() and hmac.compare_digest(cookie, self._token_cookie)


def _signature(key: str, text: str) -> str:
    return hmac.new(key.encode(errors="replace"), text.encode(), "sha256").hexdigest()


def _token_cookie(token: str) -> str:
    """The cookie holds this rather than the token."""
    return _signature(token.strip(), "emberwatch console session")


def _cookie_name(purpose: str, account: Account | None) -> str:
    """Several people share a control room's browser, and each is known to it."""
    return f"{purpose}-{_signature(account.name, purpose)[:8]}" if account and purpose == BROWSER else purpose


def _set_cookie(
    request: web.Request, response: web.Response, name: str, value: str, lasts_s: int = LONGEST_COOKIE_S
) -> None:
    secure = (request.headers.get("Origin") or request.headers.get("Referer", "")).startswith("https:")
    response.set_cookie(name, value, max_age=lasts_s, httponly=True, samesite="Strict", secure=secure)


def _unauthorized() -> web.HTTPUnauthorized:
    return web.HTTPUnauthorized(text="Sign in, or send the token.", headers={"WWW-Authenticate": "Bearer"})


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
