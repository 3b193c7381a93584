"""The peers on a table's cells: their loss on the last fifth, and their CPU time."""

import importlib
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from tables import Table, as_numbers, labels, mean_loss, past


def typed(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the feature columns, as numbers where they are numbers and else as categories."""
    cells = frame.drop(columns=table.label)
    numbers = {name: as_numbers(column) for name, column in cells.items()}
    columns = (cells[n].astype("category") if c is None else c for n, c in numbers.items())
    return pd.DataFrame({f"c{place}": column for place, column in enumerate(columns)})


def lightgbm(table: Table, X: pd.DataFrame, y: np.ndarray):
    """Rate 0.05, stopped after 50 rounds with no gain on the last tenth of the rows."""
    import lightgbm as lgb

    kind = lgb.LGBMRegressor if table.loss == "squared" else lgb.LGBMClassifier
    model, cut = kind(learning_rate=0.05, n_estimators=5000, n_jobs=1, verbose=-1), len(y) * 9 // 10
    stop = [lgb.early_stopping(50, verbose=False)]
    return model.fit(X[:cut], y[:cut], eval_set=[(X[cut:], y[cut:])], callbacks=stop)


def catboost(table: Table, X: pd.DataFrame, y: np.ndarray):
    """Its defaults."""
    import catboost as cb

    kind = cb.CatBoostRegressor if table.loss == "squared" else cb.CatBoostClassifier
    categories = list(X.select_dtypes("category"))
    model = kind(cat_features=categories, thread_count=1, verbose=False, allow_writing_files=False)
    return model.fit(X, y)


def vw_figures(table: Table, frame: pd.DataFrame) -> dict[str, float]:
    """One pass of ``vw --coin`` on two classes. Making its tokens and bins is not timed."""
    import vowpalwabbit
    from accuracy_peers import vw_features

    y, features, cut = labels(table, frame), vw_features(table, frame), past(len(frame))
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "rows.vw")
        lines = zip(2 * y[:cut] - 1, features, strict=False)
        data.write_text("".join(f"{label:g} | {row}\n" for label, row in lines))
        began = time.process_time()
        model = vowpalwabbit.Workspace(f"--coin --loss_function logistic -b 20 -d {data} --quiet")
        seconds = time.process_time() - began
    predicted = expit([model.predict(f"| {row}") for row in features[cut:]])
    return {"loss": mean_loss(table, y[cut:], predicted), "seconds": seconds}


BOOSTERS = {"LightGBM": lightgbm, "CatBoost": catboost}


def peer_figures(peer: str, table: Table, frame: pd.DataFrame) -> dict[str, float]:
    """Return a peer's loss on the last fifth, and the CPU seconds of fitting it to the rest."""
    if peer == "Vowpal Wabbit":
        return vw_figures(table, frame)
    X, y, cut = typed(table, frame), labels(table, frame), past(len(frame))
    importlib.import_module(peer.lower())
    began = time.process_time()
    model = BOOSTERS[peer](table, X[:cut], y[:cut])
    seconds = time.process_time() - began
    predicted = model.predict(X[cut:]) if table.loss == "squared" else model.predict_proba(X[cut:])
    predicted = predicted[:, 1] if table.loss == "logistic" else predicted
    return {"loss": mean_loss(table, y[cut:], predicted), "seconds": seconds}
