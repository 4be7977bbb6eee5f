import msgspec
import pytest

from schemas.risk import decode_factors


def test_flat_nested_and_listed_factors_are_the_same():
    flat = b'{"site": "north", "date": "2027-01-02", "forecast": true, "Wind_Mean_m_s": 3, "aspect": null}'
    nested = b'{"site":"north", "date":"2027-01-02", "forecast":true, "factors": {"wind_mean_m_s": 3, "aspect": null}}'
    assert decode_factors(b"[%s, %s]" % (flat, nested)) == decode_factors(nested) * 2
    assert decode_factors(flat)[0].forecast and decode_factors(flat)[0].site == "north"


@pytest.mark.parametrize(
    "payload",
    [
        b"3",
        b'{"wind": 3}',
        b'{"date": "2027-02-30", "wind": 3}',
        b'{"date": "2027-01-02"}',
        b'{"date": "2027-01-02", "factors": [3]}',
        b'{"date": "2027-01-02", "wind": {"mean": 3}}',
        msgspec.json.encode({"date": "2027-01-02"} | {f"f{number}": 1 for number in range(201)}),
        msgspec.json.encode([{"date": "2027-01-02", "wind": 3}] * 401),
    ],
    ids=range(8),
)
def test_unusable_factors_are_refused(payload):
    with pytest.raises(msgspec.DecodeError):
        decode_factors(payload)
