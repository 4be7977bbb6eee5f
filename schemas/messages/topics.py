"""MQTT topic patterns: what to subscribe to, and what a topic says of its message."""

import re
from typing import Literal, NamedTuple

from schemas.config.mqtt import Topics

Use = Literal["reading", "online", "gateway", "skip"]


class Route(NamedTuple):
    use: Use
    names: dict[str, str]  # what the topic gives for site, room, node and key


class Router:
    """
    >>> router = Router(Topics(topics=("z/{node...}",), online_topics=("z/{node...}/up", "will/{node}")))
    >>> router.filters, router.route("z/l1/hall/up")
    (['z/#', 'will/+'], Route(use='online', names={'node': 'l1/hall'}))
    """

    def __init__(self, patterns: Topics) -> None:
        by_use: dict[Use, tuple[str, ...]] = {
            "gateway": patterns.gateway_topics,
            "skip": patterns.skip_topics,
            "online": patterns.online_topics,
            "reading": patterns.topics,
        }
        self._expressions = [(use, _expression(pattern)) for use, listed in by_use.items() for pattern in listed]
        wanted = dict.fromkeys(map(_filter, patterns.topics + patterns.online_topics + patterns.gateway_topics))
        # A broker may send a message once for each filter that matches it.
        self.filters = [one for one in wanted if not any(_covers(other, one) for other in wanted if other != one)]

    def route(self, topic: str) -> Route:
        matches = ((use, expression.fullmatch(topic)) for use, expression in self._expressions)
        return next((Route(use, found.groupdict()) for use, found in matches if found), Route("skip", {}))


def _expression(pattern: str) -> re.Pattern[str]:
    def level(text: str) -> str:
        if text.startswith("{"):
            return f"(?P<{text.strip('{.}')}>{'.+' if '...' in text else '[^/]+'})"
        return {"+": "[^/]*", "#": ".*"}.get(text) or re.escape(text).replace(r"\*", "[^/]*")

    return re.compile("/".join(map(level, pattern.split("/"))), re.DOTALL)


def _filter(pattern: str) -> str:
    levels: list[str] = []
    for level in pattern.split("/"):
        if level.endswith("...}"):
            return "/".join([*levels, "#"])
        levels.append("+" if level.startswith("{") or "*" in level else level)
    return "/".join(levels)


def _covers(wide: str, narrow: str) -> bool:
    return bool(_expression(wide).fullmatch(narrow)) and (wide.endswith("#") or not narrow.endswith("#"))
