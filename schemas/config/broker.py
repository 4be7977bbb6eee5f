"""How to reach Kafka, and what the topics are called."""

from schemas.config.section import Section


class Broker(Section, frozen=True):
    servers: str = "127.0.0.1:9092"
    prefix: str = "emberwatch."

    def topic(self, name: str) -> str:
        return f"{self.prefix.removesuffix('.')}.{name}"
