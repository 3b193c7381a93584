"""Rebalance a portfolio every day.

Give a CSV file of prices (a header, then a column an asset, each starting from 1), or nothing
for a simulated market.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import ftrl
from ftrl import losses

if sys.argv[1:]:
    prices = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
    ratios = prices / np.vstack([np.ones(prices.shape[1]), prices[:-1]])
else:
    volatility = np.linspace(0.01, 0.05, 6)
    ratios = np.exp(np.random.default_rng(3).normal(0.0, volatility, size=(2500, 6)))

assets, market = ratios.shape[1], losses.LogWealth.rows(ratios)
gradient = ftrl.play(ftrl.Hedge(assets, rate=0.05), market)
newton = ftrl.play(ftrl.PortfolioONS(assets), market)
daily = {
    "best rebalanced, in hindsight": ratios @ gradient.best,
    "uniform rebalanced": ratios.mean(axis=1),
    "exponentiated gradient": np.exp(-gradient.losses),
    "online Newton step": np.exp(-newton.losses),
}

figure, ax = plt.subplots(figsize=(9, 3.4), layout="constrained")
for (name, growth), style in zip(daily.items(), ["-", "-", ":", "-"], strict=True):
    print(f"{name}: wealth {growth.prod():.4f}")
    ax.plot(growth.cumprod(), style, label=name, linewidth=1.2)
ax.set(xlabel="day", ylabel="wealth", yscale="log")
ax.legend()
figure.savefig("portfolios.png")
