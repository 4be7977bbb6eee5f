"""How gateways' own messages become readings, and how much input is too much."""

from schemas.config.section import Section


class Mapping(Section, frozen=True):
    topic: str | None = None


class Limits(Section, frozen=True):
    nodes_per_site: int = 200_000
