"""Draw the table that main_job.py prints.

python benchmarks/chart.py docs/benchmarks/README.md docs/images/speed.png
"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

ROW = re.compile(
    r"^\| ([^|]+) \| [\d.]+ \| ([^|]+) \| [\d.]+ \| ([\d.]+) \| (\d+) \|$", re.MULTILINE
)

if __name__ == "__main__":
    jobs, peers, ratios, targets = zip(*ROW.findall(Path(sys.argv[1]).read_text()), strict=True)
    names = [f"{job} (against {peer})" for job, peer in zip(jobs, peers, strict=True)]
    figure, axes = plt.subplots(figsize=(8, 0.33 * len(names) + 1), layout="constrained")
    axes.barh(names, list(map(float, ratios)), color="#8fb8de")
    for name, ratio, target in zip(names, ratios, targets, strict=True):
        axes.text(max(float(ratio), float(target)) + 0.2, name, f"{ratio}x", va="center")
    axes.plot(list(map(float, targets)), names, "|", color="black", markersize=15, label="target")
    axes.set(xlabel="times as fast as the peer")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(sys.argv[2], dpi=110)
