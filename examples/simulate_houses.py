"""Write houses.csv and later_houses.csv: SIMULATED house prices, from a planted model.

No row describes a real house.
"""

import csv
from pathlib import Path

import numpy as np

TOWNS = {"Ashford": 1.0, "Brook": 0.8, "Carlow": 1.35, "Dale": 0.7, "Elm Park": 1.15}
KINDS = {"flat": 0.85, "terrace": 1.0, "detached": 1.25}
HEADER = ["listing", "town", "kind", "area", "built", "km_to_station", "price"]


def sales(count: int) -> list[list[object]]:
    random, rows = np.random.default_rng(0), []
    for i in range(count):
        town, kind = random.choice(list(TOWNS)), random.choice(list(KINDS))
        area = round(random.lognormal(4.4, 0.3) * KINDS[kind])
        built, km = int(random.integers(1900, 2024)), round(random.gamma(2, 0.9), 1)
        price = 3000 * area**0.95 * TOWNS[town] * KINDS[kind] * random.lognormal(0, 0.07)
        price *= 1 + 0.2 * ((built - 1965) / 60) ** 2  # the oldest and the newest cost most
        price *= 1.3 if kind == "flat" and km < 1 else np.exp(-0.03 * km)
        known = random.random() > 0.05
        rows.append([f"L{i:04}", town, kind, area, built if known else "", km, round(price, -3)])
    return [[*row[:-1], int(row[-1])] for row in rows]


if __name__ == "__main__":
    rows = sales(3400)
    for name, part in [("houses.csv", rows[:3000]), ("later_houses.csv", rows[3000:])]:
        with open(Path(__file__).with_name(name), "w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([HEADER, *part])
