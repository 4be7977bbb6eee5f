import asyncio
import time

import aiohttp
import pytest
from standardwebhooks.webhooks import Webhook as Verifier
from standardwebhooks.webhooks import WebhookVerificationError

from schemas.config.outputs import Influx, Webhook
from schemas.errors import InputError
from streams.sinks.webhook.receiver import Receiver
from tests.kafka.cluster import free_port
from tests.streams.sinks.samples import SECRET

OTHER_SECRET = "whsec_" + "A" * 32


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    monkeypatch.setenv("EMBERWATCH_WEBHOOK_SECRET", SECRET)


def post(url, **options):
    async def run():
        async with aiohttp.ClientSession() as session:
            return await Receiver(Webhook("r", url, **options)).post(session, "id-1", '{"room": "火"}'.encode())

    return asyncio.run(run())


def test_each_secret_verifies_while_they_are_rotated(scripted, monkeypatch):
    monkeypatch.setenv("BOTH", f"{SECRET} {OTHER_SECRET}")
    monkeypatch.setenv("BEARER", "Bearer abc\n")
    server = scripted()
    answer = post(f"{server.url}/a%2Fb?sp=%2Frun&sig=x%7E", secret_env="BOTH", headers_env={"Authorization": "BEARER"})
    (request,) = server.requests
    assert answer.result == "accepted" and request.path == "/a%2Fb?sp=%2Frun&sig=x%7E"
    assert (request.headers["webhook-id"], request.headers["authorization"]) == ("id-1", "Bearer abc")
    for secret in SECRET, OTHER_SECRET:
        assert Verifier(secret).verify(request.body, dict(request.headers)) == {"room": "火"}
    with pytest.raises(WebhookVerificationError):
        Verifier("B" * 32).verify(request.body, dict(request.headers))


@pytest.mark.parametrize(
    ("status", "result"),
    [
        (202, "accepted"),
        (302, "refused"),
        (307, "refused"),
        (422, "refused"),
        (410, "gone"),
        (429, "limited"),
        (503, "unavailable"),
    ],
)
def test_only_2xx_is_success_and_redirects_are_not_followed(scripted, status, result):
    elsewhere = scripted()
    assert post(scripted(lambda _: (status, {"location": elsewhere.url}, b"")).url).result == result
    assert not elsewhere.requests


def test_failures_are_named_without_the_address(scripted):
    assert post(f"http://user:token@127.0.0.1:{free_port()}/token").cause == "connection refused"
    assert post(scripted().url.replace("http:", "https:") + "/token", timeout_s=5).cause == "TLS failed"
    assert post(scripted(lambda _: time.sleep(0.3) or 204).url, timeout_s=0.05).cause == "no answer in time"


@pytest.mark.parametrize(
    "url", ["hidden", "ftp://h/hidden", "http:///hidden", "http://h:hidden/", "http://[hidden", "http://h/hidden \n"]
)
def test_a_bad_address_is_not_repeated(url, monkeypatch):
    monkeypatch.setenv("ADDRESS", f"{url}x")
    for build in lambda: Influx(url), lambda: Webhook("r", url), lambda: Receiver(Webhook("r", url_env="ADDRESS")):
        with pytest.raises(InputError, match="a url must") as caught:
            build()
        assert "hidden" not in str(caught.value)


@pytest.mark.parametrize("secret", ["", " ", "hidden", "whsec_hidden!" + "A" * 40, "hidden火"])
def test_nothing_is_sent_without_a_sound_secret(secret, monkeypatch):
    monkeypatch.setenv("EMBERWATCH_WEBHOOK_SECRET", secret)
    with pytest.raises(InputError, match="webhook r: ") as caught:
        Receiver(Webhook("r", "http://127.0.0.1"))
    assert "hidden" not in str(caught.value)
