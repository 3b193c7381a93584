"""Regret grows like √T on flat losses, and like ln T on curved ones if the learner uses that."""

import matplotlib.pyplot as plt
import numpy as np

import ftrl
from ftrl import domains, losses, schedules

ROUNDS = 100_000
signs = np.resize([1.0, -1.0], ROUNDS)  # the best guess is 0, and each round pulls away from it
guesses = losses.Squared.rows(np.ones((ROUNDS, 1)), signs)  # (x - y)²/2 is 1-strongly convex
line, slowly = domains.Box(1), schedules.InverseSqrt(1.0)
games = {
    "OSD at 1/√t, linear losses": (ftrl.OSD(line, slowly), signs[:, None]),
    "Follow-the-Leader, squared losses": (ftrl.FollowTheLeader(line), guesses),
}

figure, both = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for colour, (name, game) in zip(("C0", "C1"), games.items(), strict=True):
    ledger = ftrl.play(*game)
    ledger.check()
    print(f"{name}: regret {ledger.regret():.1f}, bound {ledger.bound():.1f}")
    rounds = np.unique(2 * np.geomspace(1, ROUNDS / 2, 40).astype(int))
    prefixes = [ledger.interval(0, stop) for stop in rounds]
    regret, bound = np.transpose([(part.regret(), part.bound()) for part in prefixes])
    for ax in both:
        ax.plot(rounds, regret, color=colour, label=name)
        ax.plot(rounds, bound, "--", color=colour)
both[0].set(xlabel="round", ylabel="regret (dashed: its bound)", title="√T against ln T")
both[1].set(xlabel="round", xscale="log", ylim=(0, 20), title="On a log axis, ln T is a line")
both[0].legend(loc="lower right", bbox_to_anchor=(1, 0.08))
figure.savefig("curvature.png")
