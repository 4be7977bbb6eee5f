"""Settings that are well formed but would silently do nothing, as far as the file itself shows it."""

from collections.abc import Collection, Iterable, Iterator

from schemas.building.flaws import Flaw, SimilarNames, folded
from schemas.config.contacts import Contact
from schemas.config.outputs import Webhook
from schemas.config.section import suggestion
from schemas.config.settings import Config
from schemas.config.sites import Site
from schemas.names import DEFAULT_SITE, quoted


def review(config: Config) -> Iterator[Flaw]:
    sites = _named_sites(config)
    yield from _near_duplicates("sites", sites)
    for name, site in config.sites.items():
        yield from (Flaw(f"at {name}, {flaw.text}", flaw.certain) for flaw in _review_site(site))
    for mapping in config.mappings:
        site = config.site(mapping.site or DEFAULT_SITE)
        if mapping.room and mapping.room not in site.rooms and (hint := SimilarNames(site.rooms).hint(mapping.room)):
            yield Flaw(f"a mapping names the room {mapping.room!r}, which has no settings{hint}")
    for who, receiver in _receivers(config).items():
        yield from _review_filters(who, receiver, config, sites)


def review_sample(config: Config, seen: Collection[tuple[str, str, str]]) -> Iterator[Flaw]:
    """Names that the settings spell in one way, and the (site, room, node) of readings in another."""
    sites = dict.fromkeys(site for site, _, _ in seen)
    filtered = [site for receiver in _receivers(config).values() for site in receiver.sites]
    yield from _misspelt("site", sites, [*config.sites, *filtered])
    for name in sites:
        site = config.site(name)
        heard = sorted((node, room) for of_site, room, node in seen if of_site == name)
        nodes = dict.fromkeys(node for node, _ in heard)
        yield from _misspelt("node", nodes, site.nodes)
        yield from _misspelt(
            "room", dict.fromkeys(site.node(node).room or room or node for node, room in heard), site.rooms
        )
        if config.sites and name not in config.sites:
            yield Flaw(f"the sample's site {name!r} has no settings; there are {quoted(config.sites)}", certain=False)
        if site.devices and (unlisted := [node for node in nodes if node not in site.nodes]):
            yield Flaw(f"the sample's nodes {quoted(unlisted, 5)} are not in {site.devices.name}", certain=False)


def _misspelt(noun: str, sent: Collection[str], configured: Collection[str]) -> Iterator[Flaw]:
    similar = SimilarNames(name for name in sent if name not in configured or noun == "site")
    for name in dict.fromkeys(configured):
        for other in [] if name in sent else similar.like(name)[:1]:
            certain = folded(other) == folded(name)
            if certain or noun != "node":  # serial numbers are often one letter apart
                yield Flaw(f"the settings have the {noun} {name!r}, but the sample has {other!r}", certain)


def _receivers(config: Config) -> dict[str, Webhook | Contact]:
    webhooks = {f"the webhook {webhook.name}": webhook for webhook in config.webhooks}
    return {**webhooks, **{f"the contact {contact.name}": contact for contact in config.contacts}}


def _named_sites(config: Config) -> list[str]:
    sent = [*(mapping.site for mapping in config.mappings), *(source.site for source in config.mqtt)]
    return list(dict.fromkeys([*config.sites, *filter(None, sent)]))


def _review_site(site: Site) -> Iterator[Flaw]:
    occupied = {node.room or name for name, node in site.nodes.items()}
    rooms = dict.fromkeys([*site.rooms, *(node.room for node in site.nodes.values() if node.room)])
    storeys = dict.fromkeys(room.storey for room in site.rooms.values() if room.storey)
    yield from _near_duplicates("rooms", rooms)
    yield from _near_duplicates("storeys", [*site.storeys, *storeys])
    yield from _near_duplicates("zones", (room.zone for room in site.rooms.values() if room.zone))
    yield from _duplicates("nodes", site.nodes)
    yield from _duplicates("gateways", (node.gateway for node in site.nodes.values() if node.gateway))

    if any(node.room for node in site.nodes.values()) and (empty := [room for room in rooms if room not in occupied]):
        yield Flaw(f"no node is listed in {quoted(empty)}", certain=False)
    if storeys and (unplaced := [room for room in rooms if site.room(room).storey is None]):
        yield Flaw(f"no storey is given for {quoted(unplaced)}", certain=False)
    for storey in site.storeys:
        if storey not in storeys and not SimilarNames(storeys).like(storey):
            yield Flaw(f"no room is on storey {storey!r}; rooms are on {quoted(storeys)}", certain=bool(storeys))
    similar = SimilarNames(rooms)
    for name, room in site.rooms.items():
        for other in room.neighbours:
            if other not in rooms:  # without a spreadsheet, a room needs no entry
                hint = similar.hint(other)
                yield Flaw(f"the room {name!r} has the unknown neighbour {other!r}{hint}", bool(hint or site.devices))
    for name, node in site.nodes.items():
        if (node.x is None) != (node.y is None) or (node.x_m is None) != (node.y_m is None):
            yield Flaw(f"the node {name!r} has only half of a position")


def _duplicates(noun: str, names: Iterable[str]) -> Iterator[Flaw]:
    first: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if (other := first.setdefault(folded(name), name)) != name:
            yield Flaw(f"{other!r} and {name!r} count as two {noun}; spell them alike, or further apart")


def _near_duplicates(noun: str, names: Iterable[str]) -> Iterator[Flaw]:
    distinct = list(dict.fromkeys(names))
    yield from _duplicates(noun, distinct)
    similar = SimilarNames(distinct)
    for name in distinct:
        for other in similar.like(name)[:3]:
            if name < other and folded(name) != folded(other):
                yield Flaw(f"the {noun} {name!r} and {other!r} are one letter apart", certain=False)


def _review_filters(who: str, receiver: Webhook | Contact, config: Config, sites: list[str]) -> Iterator[Flaw]:
    similar = SimilarNames([*sites, DEFAULT_SITE])
    for name in receiver.sites:
        hint = similar.hint(name)
        if name not in (*sites, DEFAULT_SITE) and (sites or hint):  # a site needs no entry
            text = f"{who} takes the site {name!r}, which the settings do not have"
            yield Flaw(text + (hint or f"; they have {quoted(sites)}"), certain=bool(hint))
    rooms = [room for name in receiver.sites or config.sites for room in config.site(name).rooms.values()]
    for noun, wanted in (("storey", receiver.storeys), ("zone", receiver.zones)):
        known = dict.fromkeys(filter(None, (getattr(room, noun) for room in rooms)))
        for name in wanted:
            if name not in known:
                hint = suggestion(name, known) or f"; there are {quoted(known)}"
                yield Flaw(f"{who} takes the {noun} {name!r}, which has no room at its sites{hint}")
    passes = (room.storey in receiver.storeys and room.zone in receiver.zones for room in rooms)
    if receiver.storeys and receiver.zones and not any(passes):
        yield Flaw(f"{who} takes no room, since none is in both its storeys and its zones")
