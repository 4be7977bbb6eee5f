"""The whole settings file."""

from schemas.config.broker import Broker
from schemas.config.detection import Detection, Incidents
from schemas.config.inputs import Limits, Mapping
from schemas.config.outputs import Influx, Monitoring, Webhook
from schemas.config.risk import Risk
from schemas.config.section import Section
from schemas.config.sites import Site


class Config(Section, frozen=True):
    broker: Broker = Broker()
    detection: Detection = Detection()
    incidents: Incidents = Incidents()
    limits: Limits = Limits()
    mappings: tuple[Mapping, ...] = ()
    sites: dict[str, Site] = {}
    risk: Risk = Risk()
    influx: Influx | None = None
    webhooks: tuple[Webhook, ...] = ()
    monitoring: Monitoring = Monitoring()

    def site(self, name: str) -> Site:
        return self.sites.get(name, _ANY_SITE)


_ANY_SITE = Site()
