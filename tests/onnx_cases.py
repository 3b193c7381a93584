"""Data frames as the inputs of an exported graph."""

import numpy as np
import pandas as pd


def inputs_of(session, rows):
    inputs = {}
    for each in session.get_inputs():
        column = rows[each.name]
        if each.type == "tensor(string)":
            cells = ["" if pd.isna(cell) else str(cell).strip() for cell in column]
            inputs[each.name] = np.array(cells, object)
        elif column.dtype.kind == "M":
            inputs[each.name] = (column - pd.Timestamp(0)).dt.total_seconds().to_numpy(float)
        else:
            inputs[each.name] = pd.to_numeric(column, errors="coerce").to_numpy(float)
    return inputs


def run(session, inputs):
    return session.run(None, inputs)[0]


def disturbed(rows, seed=0):
    """Return the rows with a tenth of each column missing, and a fifth unseen or far out."""
    rng, rows = np.random.default_rng(seed), rows.copy()
    for name, column in rows.items():
        draw = rng.random(len(rows))
        if column.dtype.kind in "iuf":
            far = column * rng.choice([-1e6, -1, 0, 1.001, 37, 1e9], len(rows))
        elif column.dtype.kind == "M":
            far = column + pd.to_timedelta(rng.integers(-9999, 9999, len(rows)), "D")
        elif column.dtype.kind == "b":
            far = column = column.astype(object)
        else:
            far = "never seen"
        rows[name] = column.where(draw > 0.2, far).where(draw < 0.9)
    return rows
