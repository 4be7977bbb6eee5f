"""The whole settings file."""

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


class Config(Section, frozen=True):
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

    def site(self, name: str) -> Site:
        return self.sites.get(name, _ANY_SITE)


_ANY_SITE = Site()
