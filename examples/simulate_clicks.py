"""Write clicks.csv and tomorrow.csv: SIMULATED ad impressions, from a planted model.

No row describes a real person or site.
"""

import csv
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

SITES = {"news": 0.0, "sport": 0.4, "games": 0.9, "recipes": -0.5, "weather": -0.9, "maps": -0.2}
DEVICES = {"phone": 0.3, "desktop": -0.3, "tablet": 0.0, "": -0.1}


def impressions(count: int, start: datetime) -> list[list[object]]:
    random, rows = np.random.default_rng(0), []
    appeal = random.normal(0, 0.7, 60)
    for i in range(count):
        time = start + timedelta(minutes=3 * i)
        site = random.choice(list(SITES))
        device = random.choice(list(DEVICES), p=[0.55, 0.3, 0.1, 0.05])
        ad, price = int(random.zipf(1.3)) % 60, round(random.lognormal(3.5, 1), 2)
        score = -1.3 + SITES[site] + DEVICES[device] + appeal[ad] - 0.5 * (np.log(price) - 3.5)
        score += 0.6 * (time.hour >= 18) + 1.0 * (site == "games" and device == "phone")
        click = int(random.random() < 1 / (1 + np.exp(-score)))
        rows.append([f"{time:%Y-%m-%d %H:%M}", site, device, 7000 + 13 * ad, price, click])
    return rows


if __name__ == "__main__":
    rows = impressions(5280, datetime(2024, 3, 1))
    for name, part in [("clicks.csv", rows[:4800]), ("tomorrow.csv", rows[4800:])]:
        with open(Path(__file__).with_name(name), "w", newline="") as file:
            header = ["time", "site", "device", "ad", "price", "click"]
            csv.writer(file, lineterminator="\n").writerows([header, *part])
