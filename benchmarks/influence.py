"""How well influences foretell real deletions, and how well planted wrong labels are found.

python benchmarks/influence.py DATA_FOLDER {deletions,flips} [TABLE...]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import tables
from timing import print_table

import ftrl

LEARNERS = {
    "the default": {},
    "--cross none": {"cross": "none"},
    "proximal": {"learner": "proximal"},
    "ridge": {"learner": "ridge"},
}
FLIPPED = ("adult", "amazon", "bank", "telco", "airline", "credit")
TABLES = tables.TWO_CLASS | tables.OTHER
PROBES, LARGEST, RANDOM = 5, 4, 20  # held-out rows; deleted for each of them; deleted at random
SHARE = 0.02


def deletions(table: tables.Table, cells, learner: str, path: Path) -> list[float] | None:
    """Return the correlations over all the deleted rows, and over the random ones alone.

    Each is the median over the probes. Rows are deleted one at a time, and the model retrained.
    """
    cut = tables.past(len(cells))
    cells[:cut].to_csv(path, index=False)
    options = {"label": table.label, "text": table.text, "shuffle": False, **LEARNERS[learner]}
    options |= {"loss": "squared" if learner == "ridge" else table.loss}
    try:
        model = ftrl.train(path, header=True, **options)
    except ftrl.FtrlError:  # too many features for ridge, or classes
        return None
    roles = {role: model.core.schema.named(role) for role in ("categorical", "numeric", "date")}
    random = np.random.default_rng(0)
    probes = cells.iloc[cut + random.choice(len(cells) - cut, PROBES, replace=False)]
    found = [ftrl.explain(model, probes, row + 1, top=LARGEST) for row in range(PROBES)]
    places = random.choice(cut, RANDOM, replace=False).tolist()
    places += sorted({row - 1 for each in found for _, row, _ in each.rows} - set(places))
    rows = pa.Table.from_pandas(cells[:cut], preserve_index=False)

    def changes(place: int) -> list[float]:
        rest = ftrl.train(pa.concat_tables([rows[:place], rows[place + 1 :]]), **options, **roles)
        return [
            each.score - ftrl.explain(rest, probes, n, of_class=each.of_class, replay=False).score
            for n, each in enumerate(found, 1)
        ]

    pairs = list(zip(found, np.array([changes(place) for place in places]).T, strict=True))
    return [
        float(
            np.median([np.corrcoef(f.influences[places][:n], real[:n])[0, 1] for f, real in pairs])
        )
        for n in (len(places), RANDOM)
    ]


def flips(table: tables.Table, cells, learner: str, path: Path) -> list[float] | None:
    """Return how many times their share of the flips the suspects and the harmful rows hold."""
    cells = tables.shuffled(cells)
    cut = tables.past(len(cells))
    count, rows = round(SHARE * cut), cells[:cut].copy()
    flipped = np.random.default_rng(1).choice(cut, count, replace=False)
    rows.loc[flipped, table.label] = rows.loc[flipped, table.label].map({"0": "1", "1": "0"})
    rows.to_csv(path, index=False)
    try:
        model = ftrl.train(path, label=table.label, header=True, **LEARNERS[learner])
    except ftrl.FtrlError:
        return None
    found = ftrl.explain(model, cells[cut:], top=count)
    return [
        float(np.isin([each.row - 1 for each in listed], flipped).mean() / SHARE)
        for listed in (found.suspects, found.rows)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("job", choices=["deletions", "flips"])
    parser.add_argument("names", nargs="*")
    given = parser.parse_args()
    job, names = (flips, FLIPPED) if given.job == "flips" else (deletions, TABLES)
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in given.names or names:
            cells, path = TABLES[name].cells(given.folder), Path(folder, "rows.csv")
            results[name] = [job(TABLES[name], cells, learner, path) for learner in LEARNERS]
    by_learner = ([f for f in found if f] for found in zip(*results.values(), strict=True))
    results["median"] = [found and np.median(found, axis=0).tolist() for found in by_learner]
    digits = 1 if job is flips else 3
    print_table(
        ["table", *LEARNERS],
        [
            [name, *(" / ".join(f"{x:.{digits}f}" for x in f) if f else "" for f in found)]
            for name, found in results.items()
        ],
    )


if __name__ == "__main__":
    main()
