"""One contact's Apprise address. It holds a password or token, so it never leaves this module."""

import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.plugins.email import NotifyEmail
from apprise.plugins.ntfy import NotifyNtfy

from schemas.config.contacts import Contact
from schemas.config.section import secret
from schemas.errors import InputError
from streams.sinks.delivery import Answer
from streams.sinks.notify.messages import Message

READ_TIMEOUT_S = 30  # with Apprise's 4 s, a slow service would be sent each message again and again
_TYPES = {"alarm": NotifyType.FAILURE, "warning": NotifyType.WARNING, "info": NotifyType.INFO}
_TOP_PRIORITIES = ("emergency", "max", "critical", "urgent", "high", "P1")  # as the services name theirs
_ASSET = AppriseAsset(app_id="Emberwatch", app_desc="Emberwatch", app_url="", image_url_mask="", image_url_logo="")

logging.getLogger("apprise").propagate = False  # its lines quote addresses and answers


class Channel:
    """Sends messages to one contact, by mail, SMS, push or chat."""

    def __init__(self, contact: Contact) -> None:
        try:
            self._url = secret(contact.url_env).strip()
        except InputError as error:
            raise InputError(f"contact {contact.name}: {error}") from None
        if not (service := Apprise.instantiate(self._url, _ASSET)):
            raise InputError(f"contact {contact.name}: its url_env holds no address that Apprise can use")
        self.service_name = str(service.service_name)
        self._has_click = isinstance(service, NotifyNtfy)
        self._alarm_options = _top_priority(service)
        self._threads = ThreadPoolExecutor(16)  # of its own, so that a service that hangs holds up no other

    async def send(self, message: Message) -> Answer:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._send, message)

    def _send(self, message: Message) -> Answer:
        options = {"rto": str(READ_TIMEOUT_S)} | ({"click": message.link} if self._has_click and message.link else {})
        url = _with_defaults(self._url, options | (self._alarm_options if message.urgency == "alarm" else {}))
        # A new instance each time: Apprise makes one wait for up to 5 s after its last message.
        apprise = Apprise(asset=_ASSET)
        if not apprise.add(Apprise.instantiate(url, _ASSET) or Apprise.instantiate(self._url, _ASSET) or []):
            return Answer("unavailable", "Apprise cannot use the address")
        result = apprise.notify(message.body, message.title, _TYPES[message.urgency], NotifyFormat.TEXT)
        if result:
            return Answer("accepted")
        said = " ".join(entry.message for entry in result.logs())
        if status := re.search(r"\berror=([1-5]\d\d)", said):
            return Answer("limited" if status[1] == "429" else "unavailable", f"{self.service_name} status {status[1]}")
        trouble = (
            "gives no answer, or refuses the login" if "connection" in said.lower() else "did not take the message"
        )
        return Answer("unavailable", f"{self.service_name} {trouble}")


def _top_priority(service: NotifyBase) -> dict[str, str]:
    """Apprise has no common setting for it, but each service lists its own."""
    if isinstance(service, NotifyEmail):
        return {"+X-Priority": "1", "+Importance": "high"}
    for option in "priority", "level":
        values: Any = service.template_args.get(option, {}).get("values", ())
        names = list(values.values() if isinstance(values, dict) else values)
        if top := next((name for name in _TOP_PRIORITIES if name in names), None):
            return {option: top}
        if names and all(isinstance(name, int) for name in names):
            return {option: str(max(names))}
    return {}


def _with_defaults(url: str, options: dict[str, str]) -> str:
    """
    >>> _with_defaults("ntfy://host/topic?priority=low", {"priority": "max", "rto": "30"})
    'ntfy://host/topic?priority=low&rto=30'
    """
    given = {name.strip("+ ").lower() for name, _ in parse_qsl(url.partition("?")[2])}
    added = {name: value for name, value in options.items() if name.strip("+").lower() not in given}
    return f"{url}{'&' if '?' in url else '?'}{urlencode(added, safe='+', quote_via=quote)}" if added else url
