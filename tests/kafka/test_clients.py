import asyncio
import socket
import ssl

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError

from schemas.config.broker import Broker
from schemas.config.settings import Config
from schemas.errors import InputError
from streams.kafka.clients import admin_client, client_options, safe_producer
from streams.kafka.topics import BY_SITE, check_partitions, ensure_topics
from tests.kafka.cluster import PASSWORD, USERNAME


async def brokers_seen(settings):
    async with admin_client(settings) as admin:
        return len((await admin.describe_cluster())["brokers"])


async def test_topics_are_created_once_with_safe_settings(broker, prefix):
    settings = Broker(servers=broker, prefix=prefix, partitions=3)
    await ensure_topics(Config(broker=settings))
    counts = await ensure_topics(Config(broker=Broker(servers=broker, prefix=prefix, partitions=5)))
    assert {counts[prefix + name] for name in ("readings", *BY_SITE)} == {3}

    async with admin_client(settings) as admin:
        asked = [ConfigResource(ConfigResourceType.TOPIC, prefix + name) for name in ("readings", "alarms")]
        (answer,) = await admin.describe_configs(asked)
    found = {topic[3]: {entry[0]: entry[1] for entry in topic[4]} for topic in answer.resources}
    assert found[prefix + "readings"]["message.timestamp.type"] == "LogAppendTime"
    assert found[prefix + "alarms"]["retention.ms"] == "-1"


async def settings_of(broker, topic):
    async with admin_client(broker) as admin:
        (answer,) = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, broker.topic(topic))])
    return {entry[0]: entry[1] for entry in answer.resources[0][4]}


async def test_a_broker_s_defaults_are_mended_and_a_harmful_choice_is_reported(broker, prefix, caplog):
    settings = Broker(servers=broker, prefix=prefix)
    made = {"alarms": {"flush.ms": "9999"}, "beliefs": {"retention.ms": "-1"}, "faults": {"retention.ms": "60000"}}
    async with admin_client(settings) as admin:
        await admin.create_topics([NewTopic(prefix + name, 1, 1, topic_configs=made[name]) for name in made])
        while not {prefix + name for name in made} <= set(await admin.list_topics()):
            await asyncio.sleep(0.05)
    check_partitions(settings, await ensure_topics(Config(broker=settings)))

    assert (await settings_of(settings, "alarms")).items() >= {"retention.ms": "-1", "flush.ms": "9999"}.items()
    assert (await settings_of(settings, "faults"))["retention.ms"] == "60000"
    assert f"--topic {prefix}faults --add-config retention.ms=-1" in caplog.text
    assert (await settings_of(settings, "beliefs"))["retention.ms"] == "-1"


async def test_topics_are_made_without_the_settings_that_a_hosted_broker_refuses(broker, prefix, monkeypatch):
    create = AIOKafkaAdminClient.create_topics

    async def with_policy(admin, topics):
        """Stands in for the policy: the real broker refuses a value that it cannot read."""
        for topic in topics:
            for name in {"segment.ms", "segment.bytes", "min.insync.replicas", "unclean.leader.election.enable"}:
                topic.topic_configs |= {name: "refused"} if name in topic.topic_configs else {}
        return await create(admin, topics)

    monkeypatch.setattr(AIOKafkaAdminClient, "create_topics", with_policy)
    settings = Broker(servers=broker, prefix=prefix)
    await ensure_topics(Config(broker=settings))
    assert (await settings_of(settings, "alarms"))["retention.ms"] == "-1"


async def test_no_client_creates_a_topic_by_asking_for_it(cluster):
    options = client_options(Broker(cluster.servers))
    async with admin_client(Broker(cluster.servers)) as admin:
        (answer,) = await admin.describe_configs([ConfigResource(ConfigResourceType.BROKER, "0")])
        assert ("auto.create.topics.enable", "true") in [entry[:2] for entry in answer.resources[0][4]]
        await admin.describe_topics(["asked-for"])
        async with safe_producer(Broker(cluster.servers), request_timeout_ms=1000) as producer:
            with pytest.raises(KafkaError):
                await producer.send("asked-for", b"")
        async with AIOKafkaConsumer(**options) as consumer:
            consumer.subscribe(["asked-for"])
            await consumer.getmany(timeout_ms=500)
        assert "asked-for" not in await admin.list_topics()


def test_a_private_authority_need_not_pass_the_strict_checks_of_newer_pythons(monkeypatch):
    context = ssl.create_default_context()
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda cafile: context)
    assert client_options(Broker(tls=True))["ssl_context"] is context
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT and context.check_hostname


async def test_more_replicas_than_brokers_is_named(broker, prefix):
    with pytest.raises(InputError, match=r"refuses to create.*replication factor"):
        await ensure_topics(Config(broker=Broker(servers=broker, prefix=prefix, replicas=3)))


async def test_an_unreachable_broker_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=f"cannot connect to Kafka at {address}"):
            await ensure_topics(Config(broker=Broker(servers=address)))


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
async def test_a_password_is_checked_and_never_shown(cluster, monkeypatch, caplog, mechanism):
    settings = Broker(
        cluster.listening("SASL_SSL"), ca_file=cluster.certificate, username=USERNAME, sasl_mechanism=mechanism
    )
    monkeypatch.setenv("EMBERWATCH_KAFKA_PASSWORD", PASSWORD)
    assert await brokers_seen(settings) == 1

    monkeypatch.setenv("EMBERWATCH_KAFKA_PASSWORD", "mistyped-secret")
    with pytest.raises(InputError, match="cannot connect") as refused:
        await brokers_seen(settings)
    assert "mistyped-secret" not in str(refused.value) + caplog.text


async def test_certificates_are_checked_both_ways(cluster):
    servers, ours = cluster.listening("SSL"), {"cert_file": cluster.certificate, "key_file": cluster.key}
    assert await brokers_seen(Broker(servers, ca_file=cluster.certificate, **ours)) == 1
    with pytest.raises(InputError, match="certificate verify failed"):
        await brokers_seen(Broker(servers, **ours))
    with pytest.raises(InputError, match="cannot connect"):
        await brokers_seen(Broker(servers, ca_file=cluster.certificate))


def test_a_password_travels_under_tls_unless_that_is_turned_off(monkeypatch):
    with pytest.raises(InputError, match="EMBERWATCH_KAFKA_PASSWORD is not set"):
        client_options(Broker(username="ops"))
    monkeypatch.setenv("EMBERWATCH_KAFKA_PASSWORD", "secret")
    assert client_options(Broker(username="ops"))["security_protocol"] == "SASL_SSL"
    assert client_options(Broker(username="ops", tls=False))["security_protocol"] == "SASL_PLAINTEXT"


@pytest.mark.parametrize("wrong", [{"prefix": "a b"}, {"servers": "kafka://a:1"}, {"servers": "a:99999"}])
def test_a_wrong_name_is_refused_before_connecting(wrong):
    with pytest.raises(InputError):
        Broker(**wrong)


@pytest.mark.parametrize(
    ("prefix", "topic"), [("mall", "mall.alarms"), ("mall.", "mall.alarms"), ("mall-", "mall-alarms")]
)
def test_the_prefix_names_topics_and_groups(prefix, topic):
    assert Broker(prefix=prefix).topic("alarms") == Broker(prefix=prefix).group("alarms") == topic
