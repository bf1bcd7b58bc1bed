"""The table of variances that `fit` and `shapes` report."""

import numpy as np

from pcacore import PCA, ShapeModel
from pcacore.cli._report import counted, table

_SHOWN = 10


def variance_columns(model: PCA | ShapeModel) -> dict[str, list[float]]:
    with np.errstate(over="ignore"):
        variances, shares = model.explained_variance_, model.explained_variance_ratio_
    if not np.isfinite(variances).all():
        raise ValueError(f"the variances overflow {variances.dtype}; scale the data down")
    return {
        "variance": variances.tolist(),
        "share": shares.tolist(),
        "cumulative": np.cumsum(shares, dtype=np.float64).tolist(),
    }


def variance_table(columns: dict[str, list[float]]) -> str:
    rows = [
        (f"PC{number}", f"{variance:.5g}", f"{share:.2%}", f"{cumulative:.2%}")
        for number, (variance, share, cumulative) in enumerate(
            zip(*columns.values(), strict=True), 1
        )
    ]
    text = table([("", *columns), *rows[:_SHOWN]], text_columns=1)
    return f"{text}\nKept {counted(len(rows), 'component')}, with {rows[-1][-1]} of the variance"
