"""The default against a Bayesian factorization machine, on MovieLens 100K with only the two ids.

    python benchmarks/movielens.py RATINGS_FILE

The file has a user, an item and a rating in its first three columns, between tabs, as GroupLens's
``u.data`` does. The figure is the mean squared error on a random fifth.
"""

import sys
import time

import numpy as np
import pandas as pd
from tables import past, shuffled
from timing import print_table

import ftrl


def ours(rows: pd.DataFrame, later: pd.DataFrame, **options) -> np.ndarray:
    return ftrl.train(rows, label="rating", threads=1, **options).predict(later)


def myfm(rows: pd.DataFrame, later: pd.DataFrame) -> np.ndarray:
    """Rank 10, and 200 draws of its Gibbs sampler."""
    from myfm import MyFMRegressor
    from sklearn.preprocessing import OneHotEncoder

    ids = ["user", "item"]
    encoder = OneHotEncoder(handle_unknown="ignore").fit(rows[ids])
    shapes = [len(values) for values in encoder.categories_]
    model = MyFMRegressor(rank=10, random_seed=0)
    ratings = rows.rating.to_numpy(float)
    model.fit(encoder.transform(rows[ids]), ratings, n_iter=200, group_shapes=shapes)
    return model.predict(encoder.transform(later[ids]))


def main() -> None:
    cells = pd.read_csv(sys.argv[1], sep="\t", names=["user", "item", "rating"], usecols=range(3))
    frame = shuffled(cells.apply(pd.to_numeric, errors="coerce").dropna().astype(int))
    rows, later = frame[: past(len(frame))], frame[past(len(frame)) :]
    ours(rows[:20_000], later)  # loads the compiled code
    contestants = {"ftrl": ours, "--passes 1": lambda *both: ours(*both, passes=1), "myfm": myfm}
    found = []
    for name, predict in contestants.items():
        began = time.process_time()
        error = float(np.mean((predict(rows, later) - later.rating) ** 2))
        found.append([name, error, f"{time.process_time() - began:.2f}"])
    print_table(["Learner", "Squared error", "CPU seconds"], found)


if __name__ == "__main__":
    main()
