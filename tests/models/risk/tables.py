"""Made-up tables of days. `python -m tests.models.risk.tables FILE` writes the sixteen-factor one."""

import csv
import sys
from pathlib import Path

import numpy as np

from models.risk.factors import load_factors


def write(path, count, first="2010-01-01", **columns):
    dates = np.datetime64(first) + np.arange(count)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["date", *columns])
        writer.writerows(zip(dates, *(np.broadcast_to(column, count) for column in columns.values()), strict=True))
    return path


def weather(count, temperature_c=12, humidity_pct=70, seed=0):
    random, season = np.random.default_rng(seed), np.sin(np.arange(count) / 58.1)
    temperature = temperature_c + 4 * season + random.normal(0, 2, count)
    humidity = np.clip(humidity_pct - 4 * season + random.normal(0, 4, count), 2, 100)
    columns = {
        "temperature_max_c": temperature + 5,
        "temperature_mean_c": temperature,
        "humidity_mean_pct": humidity,
        "humidity_min_pct": 0.7 * humidity,
        "wind_mean_m_s": random.uniform(2, 6, count),
        "precipitation_mm": random.exponential(4, count) * (random.random(count) < humidity / 200),
    }
    return {name: column.round(1) for name, column in columns.items()}


def sixteen_factors(path, count=7000):
    """The paper's factors, drawn independently, and graded in fifths of a rule with products, a peak and a trough."""
    factors = load_factors("paper")
    shares = np.random.default_rng(0).random((len(factors), count))
    heat, warmth, _, drought, _, humidity, wind, _, _, _, _, plants, moisture, _, crowd, _ = shares
    risk = 2 * heat * (1 - humidity) + np.sin(np.pi * wind) * drought + 3 * (moisture - 0.5) ** 2
    risk += 0.8 * abs(warmth - crowd) + 0.3 * plants
    columns = {
        factor.name: np.take(factor.categories, (share * len(factor.categories)).astype(int))
        if factor.categories
        else (share * min(factor.possible[1], 40)).round(2)
        for factor, share in zip(factors, shares, strict=True)
    }
    return write(path, count, **columns, grade=1 + np.searchsorted(np.percentile(risk, [20, 40, 60, 80]), risk))


if __name__ == "__main__":
    sixteen_factors(Path(sys.argv[1]))
