"""Follow-the-Leader jumps from end to end and loses every round; a regularizer steadies it."""

import matplotlib.pyplot as plt
import numpy as np

import ftrl
from ftrl import domains, regularizers, schedules

gradients = np.r_[-0.5, np.resize([1.0, -1.0], 99)][:, None]
interval = domains.Box(1, -1.0, 1.0)
learners = {
    "Follow-the-Leader": ftrl.FollowTheLeader(interval),
    "FTRL": ftrl.FTRL(regularizers.Euclidean(), interval, schedules.InverseSqrt(1.0)),
}

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
for name, learner in learners.items():
    ledger = ftrl.play(learner, gradients)
    ledger.check()
    print(f"{name}: regret {ledger.regret([0.0]):.1f}")
    left.plot(range(1, 31), ledger.decisions[:30], ".-")
    ledger.plot([0.0], ax=right, label=name)
left.set(xlabel="round", ylabel="decision")
figure.savefig("leader_thrashes.png")
