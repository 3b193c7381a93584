"""Tsallis-INF has logarithmic regret on random arms, and keeps its bound on arms that change."""

import matplotlib.pyplot as plt
import numpy as np

import ftrl

ROUNDS, ARMS, RUNS = 200_000, 8, 10
rounds = np.arange(1, ROUNDS + 1)
steady = np.r_[0.3, np.full(ARMS - 1, 0.5)]  # each arm's mean loss
phases = (np.log(rounds) / np.log(3)).astype(int) % ARMS  # each is longer than all before it
games = {"Random arms": steady, "The best arm keeps changing": 0.9 - 0.2 * np.eye(ARMS)[phases]}

figure, both = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for ax, (name, means) in zip(both, games.items(), strict=True):
    means = np.broadcast_to(means, (ROUNDS, ARMS))
    best = means.cumsum(axis=0).min(axis=1)  # the best arm's expected loss, up to each round
    for cls in ftrl.Exp3, ftrl.TsallisINF:
        curves = []
        for seed in range(RUNS):
            table = np.random.default_rng([1, seed]).random(means.shape) < means
            ledger = ftrl.play(cls(ARMS, seed), table)
            ledger.check()
            curves.append(np.einsum("ti,ti->t", ledger.decisions[:-1], means).cumsum() - best)
        regret = np.mean(curves, axis=0)
        figures = ", ".join(f"{regret[t - 1]:,.0f} by round {t:,}" for t in (2000, 20_000, ROUNDS))
        print(f"{name}, {cls.__name__}: {figures}; most {regret.max():,.0f}")
        (line,) = ax.plot(rounds[99:], regret[99:], label=cls.__name__)
        if ax is both[1]:
            bound = ledger.history(points=50)
            ax.plot(bound.rounds, bound.bound, "--", color=line.get_color(), label="its bound")
    ax.set(title=name, xlabel="round")
    ax.legend(fontsize="small", loc="lower left" if ax is both[1] else "upper left")
both[0].set(xscale="log", ylabel=f"regret, mean of {RUNS} runs")
both[1].locator_params(axis="x", nbins=4)
figure.savefig("bandits.png")
