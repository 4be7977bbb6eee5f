"""A change of the building's settings costs no room what it has learned."""

from schemas.config.loading import load_config
from schemas.times import DAY_S
from tests.streams.stages.adaptation.mall import FUMES, Mall, Recurrence


def test_rooms_keep_what_they_learned_when_the_spreadsheet_changes(tmp_path):
    mall = Mall()
    mall.live(["cafe", "twin"], 2 * DAY_S, every_s=300)
    mall.close(mall.happen("cafe", Recurrence(FUMES, 8)))
    learned = {room: mall.fork().learned(room) for room in ("cafe", "twin")}
    assert "has learned" in mall.events[-1].reason
    assert learned["cafe"] != learned["twin"]

    (tmp_path / "site.toml").write_text('sites.default.devices = "devices.csv"')
    for rows in ("new,shop,L0,,\ntwin,twin,L1,east,\ncafe,cafe,L1,east,twin", "cafe,cafe,L2,west,"):
        (tmp_path / "devices.csv").write_text(f"node,room,storey,zone,neighbours\n{rows}\n")
        mall.config = load_config(tmp_path / "site.toml")
        mall = mall.fork()
        assert {room: mall.fork().learned(room) for room in learned} == learned
