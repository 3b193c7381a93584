"""Each rate of OSD suits one distance to the optimum. Coin betting does well at all of them."""

import matplotlib.pyplot as plt
import numpy as np

import ftrl
from ftrl import domains, losses

ROUNDS = 10_000
distances, rates = np.geomspace(0.01, 1000, 21), [1e-4, 1e-3, 0.01, 0.1, 1, 10]
noise = np.random.default_rng(0).normal(1.0, 0.1, ROUNDS)


def play(learner, distance):
    """Each loss is |x - y|, for a y near the distance, and the learner starts at 0."""
    stream = losses.Absolute.rows(np.ones((ROUNDS, 1)), distance * noise)
    ledger = ftrl.play(learner, stream)
    return ledger.regret([distance]), ledger.bound([distance])


betting, bound = np.transpose([play(ftrl.CoinBetting(1), d) for d in distances])
shares = betting / bound
print(f"coin betting: regret is {min(shares):.0%} to {max(shares):.0%} of its bound")

figure, ax = plt.subplots(figsize=(9, 3.8), layout="constrained")
for rate, colour in zip(rates, plt.cm.viridis(np.linspace(0.2, 0.9, 6)), strict=True):
    regret = np.array([play(ftrl.OSD(domains.Reals(1), rate), d)[0] for d in distances])
    worst = np.argmax(regret / betting)
    times = regret[worst] / betting[worst]
    print(f"OSD at {rate:g}: {times:,.0f} times that, at the distance {distances[worst]:.3g}")
    ax.loglog(distances, regret / distances, color=colour, label=f"OSD at {rate:g}")
ax.loglog(distances, betting / distances, color="C3", linewidth=3, label="coin betting")
ax.loglog(distances, bound / distances, "--", color="C3", label="its bound")
ax.set(xlabel="distance to the optimum", ylabel="regret ÷ distance")
ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
figure.savefig("coin_betting.png")
