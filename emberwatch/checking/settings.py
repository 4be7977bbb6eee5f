"""What `emberwatch check` tries and says of the settings themselves."""

from collections.abc import Iterator

from emberwatch.checking.building import describe_building
from schemas.config.section import secret
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.messages.topics import Router


def check_models(config: Config) -> None:
    """Open every model that the settings name, as the service would at its start."""
    if config.detection.model:
        from models.detector.model import load_detector

        load_detector(config.detection.model)
    if config.detection.material_model:
        from models.material.model import load_stream_material

        load_stream_material(config.detection.material_model)
    if config.risk.model or any(site.factors for site in config.sites.values()):
        from models.risk.model import load_risk_model

        model = load_risk_model(config.risk.model)
        for name, site in config.sites.items():
            model.check_fixed(name, site.factors)


def describe_settings(config: Config) -> Iterator[str]:
    broker = config.broker
    security = ", TLS" * broker.uses_tls + f", {broker.sasl_mechanism}" * bool(broker.username)
    yield f"Broker: {broker.servers}{security}; topics begin with {broker.topic('')}"
    for name, site in config.sites.items():
        yield f"Site {name}: {site.time_zone}; settings for {len(site.rooms)} rooms and {len(site.nodes)} nodes"
        yield from describe_building(name, site)
    for mapping in config.mappings:
        sources = [f"topic {mapping.topic}"] * bool(mapping.topic) + [f"files {mapping.files}"] * bool(mapping.files)
        yield f"Mapping for {' and '.join(sources) or 'files only'}: {mapping.preset or 'own paths'}"
    for mqtt in config.mqtt:
        yield f"MQTT {mqtt.label}{', TLS' * mqtt.uses_tls}: subscribes to {', '.join(Router(mqtt.patterns).filters)}"
    for owner, variable in _secrets(config):
        try:
            secret(variable)
        except InputError as error:
            yield f"Note for {owner}: here, {error}"


def _secrets(config: Config) -> Iterator[tuple[str, str]]:
    if config.broker.username:
        yield "the broker", config.broker.password_env
    yield from ((f"MQTT {mqtt.label}", mqtt.password_env) for mqtt in config.mqtt if mqtt.username)
    if config.influx:
        yield "InfluxDB", config.influx.token_env
    for contact in config.contacts:
        yield f"the contact {contact.name}", contact.url_env
    for webhook in config.webhooks:
        for variable in filter(None, (webhook.url_env, webhook.secret_env, *webhook.headers_env.values())):
            yield f"the webhook {webhook.name}", variable
