"""FTRL remembers every gradient, and OSD only its last point. On the unit ball that shows."""

import matplotlib.pyplot as plt
import numpy as np

import ftrl
from ftrl import domains, regularizers, schedules

angles = np.repeat([0.0, 2.6], 30)  # the gradients turn after thirty rounds
noise = np.random.default_rng(0).normal(scale=0.1, size=(60, 2))
gradients = -0.6 * np.c_[np.cos(angles), np.sin(angles)] + noise

ball, psi = domains.Ball(2), regularizers.Euclidean()
learners = {
    "FTRL, θ/√(t+1)": ftrl.FTRL(psi, ball, schedules.InverseSqrt(1.0)),
    "FTRL, θ/√t": ftrl.FTRL(psi, ball, schedules.InverseSqrt(1.0, lag=1)),
    "OSD": ftrl.OSD(ball, schedules.InverseSqrt(1.0)),
}

figure, (left, right) = plt.subplots(
    1, 2, figsize=(9, 3.8), layout="constrained", width_ratios=[2, 3]
)
left.add_patch(plt.Circle((0, 0), 1, color="0.93"))
for (name, learner), marker in zip(learners.items(), "o+.", strict=True):
    ledger = ftrl.play(learner, gradients)
    ledger.check()
    print(f"{name}: regret {ledger.regret():.2f}, bound {ledger.bound():.2f}")
    left.plot(*ledger.decisions.T, marker=marker, markersize=4, linewidth=0.8)
    ledger.plot(ax=right, label=name)
left.set(aspect="equal", title="decisions", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
right.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
figure.savefig("ftrl_and_osd.png")
