"""Blend three forecasts of demand, of which one breaks down and one has gaps."""

from pathlib import Path

import matplotlib.pyplot as plt

import ftrl

result = ftrl.blend(Path(__file__).with_name("forecasts.csv"), label="demand")
card = result.scorecard
print(f"RMSE: blend {card.rmse:.2f}, best fixed mix {card.best_mix_rmse:.2f}")

figure, ax = plt.subplots(figsize=(9, 3.2), layout="constrained")
result.plot(ax)
figure.savefig("blend_forecasts.png")
