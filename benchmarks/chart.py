"""Draw the jobs on logs, from the table that main_job.py prints.

python benchmarks/chart.py docs/benchmarks/README.md docs/images/speed.png
"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

ROW = re.compile(r"^\| ([^|]+) \| [\d.]+ \| (VW|datatable) \| [\d.]+ \| ([\d.]+) \|", re.MULTILINE)

if __name__ == "__main__":
    jobs, peers, ratios = zip(*ROW.findall(Path(sys.argv[1]).read_text()), strict=True)
    names = [f"{job} (against {peer})" for job, peer in zip(jobs, peers, strict=True)]
    figure, axes = plt.subplots(figsize=(8, 0.28 * len(names) + 1), layout="constrained")
    bars = axes.barh(names, list(map(float, ratios)), color="#8fb8de")
    axes.bar_label(bars, [f"{ratio}x" for ratio in ratios], padding=3)
    axes.axvline(1, color="grey", linewidth=0.8, zorder=0)
    axes.set(xlabel="times as fast as the peer")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[2], dpi=110)
