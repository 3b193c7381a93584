"""Write sales.csv and next_week.csv: the simulated daily sales of three shops."""

from pathlib import Path

import numpy as np
import pandas as pd

rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=372)
sizes = {"harbour": 400, "station": 90, "village": 15}
table = pd.DataFrame([(day, shop) for day in days for shop in sizes], columns=["day", "shop"])
table["promotion"] = 1 * (rng.random(len(table)) < 0.12)
week = np.array([0.8, 0.8, 0.9, 1.0, 1.3, 1.6, 0.6])[table.day.dt.day_of_week]
growth = 1 + 0.4 * table.index / len(table)
table["units"] = rng.poisson(table.shop.map(sizes) * week * growth * (1 + 0.5 * table.promotion))

folder = Path(__file__).parent
table[:-21].to_csv(folder / "sales.csv", index=False)
table[-21:].drop(columns="units").to_csv(folder / "next_week.csv", index=False)
