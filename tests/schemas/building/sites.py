"""Small buildings, written to a folder as an installer would leave them."""

import json

from schemas.config.loading import load_and_review

SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1000 500"><rect width="9" height="9"/></svg>'


def box(left, top, right, bottom):
    return [[[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]]


def geojson(rings_by_room, key="room"):
    features = [
        {"type": "Feature", "properties": {key: room}, "geometry": {"type": "Polygon", "coordinates": rings}}
        for room, rings in rings_by_room.items()
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def load(folder, settings="", top="", **files):
    """The site `north`, its certain flaws and its warnings. A file `devices_csv` is written as devices.csv."""
    for name, content in files.items():
        (folder / name.replace("_", ".")).write_bytes(content if isinstance(content, bytes) else content.encode())
    devices = 'devices = "devices.csv"' * ("devices_csv" in files)
    (folder / "site.toml").write_text(f"{top}\n[sites.north]\n{devices}\n{settings}")
    config, flaws = load_and_review(folder / "site.toml")
    texts = ["\n".join(flaw.text for flaw in flaws if flaw.certain == certain) for certain in (True, False)]
    return config.site("north"), *texts
