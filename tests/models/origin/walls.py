"""Files of walls, made otherwise than training makes them."""

import numpy as np
from PIL import Image

from models.origin.rooms import WALLS


def grid_paths(folder, name="case_094"):
    return [folder / f"{name}_{wall}.csv" for wall in WALLS]


def write_grid(path, deposits, heights, distances):
    rows = [["height_m", *distances], *([height, *row] for height, row in zip(heights, deposits, strict=True))]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def picture_of(deposits, seed=0):
    random = np.random.default_rng(seed)
    fine = np.asarray(Image.fromarray(deposits.astype(np.float32)).resize((300, 240), Image.Resampling.LANCZOS))
    light = np.linspace(*random.uniform(0.7, 1, 2), 300) * np.linspace(*random.uniform(0.8, 1, 2), 240)[:, None]
    brightness = (light / (1 + 2 * fine.clip(0) / deposits.mean())) ** random.uniform(0.5, 1.3)
    return Image.fromarray((255 * brightness + random.normal(0, 4, fine.shape)).clip(0, 255).astype(np.uint8))


def write_pictures(folder, deposits, seed=0):
    paths = [folder / f"{wall}.jpg" for wall in WALLS]
    for at, path in enumerate(paths):
        picture_of(deposits[at], 3 * seed + at).save(path, quality=70)
    return paths
