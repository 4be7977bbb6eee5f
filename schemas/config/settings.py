"""The whole settings file."""

from collections import Counter
from functools import cached_property

from schemas.config.broker import Broker
from schemas.config.contacts import Contact, Notify
from schemas.config.detection import Detection, IncidentTiming
from schemas.config.inputs import Limits, Mapping
from schemas.config.mqtt import Mqtt
from schemas.config.outputs import Influx, Monitoring, Webhook, check_unique_names
from schemas.config.risk import Risk
from schemas.config.section import Section, check_time_zone
from schemas.config.sites import Site
from schemas.errors import InputError
from schemas.events import TOPIC_OF
from schemas.names import DEFAULT_SITE


class Config(Section, frozen=True, dict=True):
    broker: Broker = Broker()
    detection: Detection = Detection()
    incidents: IncidentTiming = IncidentTiming()
    limits: Limits = Limits()
    mappings: tuple[Mapping, ...] = ()
    mqtt: tuple[Mqtt, ...] = ()
    sites: dict[str, Site] = {}
    risk: Risk = Risk()
    influx: Influx | None = None
    webhooks: tuple[Webhook, ...] = ()
    contacts: tuple[Contact, ...] = ()
    notify: Notify = Notify()
    monitoring: Monitoring = Monitoring()

    def __post_init__(self) -> None:
        check_unique_names("webhooks", [webhook.name for webhook in self.webhooks])
        check_unique_names("contacts", [contact.name for contact in self.contacts])
        check_unique_names("mqtt tables", [f"{each.label} at site {each.site or DEFAULT_SITE}" for each in self.mqtt])
        for name, site in self.sites.items():
            try:
                check_time_zone(site.time_zone)
            except InputError as error:
                raise InputError(f"sites.{name}.time_zone: {error}") from None
        own_topics = {self.broker.topic(name) for name in ("commands", "site-factors", *TOPIC_OF.values())}
        for mapping in self.mappings:
            if mapping.topic in own_topics:
                raise InputError(f"a mapping cannot take readings from {mapping.topic}, which has another use")

    @cached_property
    def site_of_node(self) -> dict[str, str]:
        """Where a node belongs whose readings name no site: to the one that lists it, unless `default` is a site."""
        listed = Counter(node for site in self.sites.values() for node in site.nodes)
        sites = {} if DEFAULT_SITE in self.sites else self.sites
        return {node: name for name, site in sites.items() for node in site.nodes if listed[node] == 1}

    def with_sites(self, names: list[tuple[str, str, str, str]]) -> list[tuple[str, str, str, str]]:
        """Rows' sites, nodes, rooms and gateways, with the sites that `site_of_node` gives."""
        if not (site_of := self.site_of_node):
            return names
        return [(site_of.get(it[1], it[0]), *it[1:]) if it[0] == DEFAULT_SITE else it for it in names]

    def site(self, name: str) -> Site:
        return self.sites.get(name, _ANY_SITE)


_ANY_SITE = Site()
