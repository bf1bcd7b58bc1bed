"""The codec of a solved PCA, which most other models contain."""

import numpy as np

from pcacore._linalg.frame import OFFSET, ORIGIN, SCALE
from pcacore._pca.fit import Fit
from pcacore._pca.fitting import whole
from pcacore._pca.model import PCA
from pcacore._saving.archive import Entries
from pcacore._saving.reader import DOUBLES, FLOATS, Reader, parameters
from pcacore._solvers.decompose import SOLVERS
from pcacore._types import Doubles

_FRAME_ROWS = {"origin": ORIGIN, "scale": SCALE, "offset": OFFSET}


def encode_frame(frame: Doubles) -> Entries:
    return {name: frame[row] for name, row in _FRAME_ROWS.items()}


def decode_frame(read: Reader, width: int) -> Doubles:
    rows = {row: read.array(name, DOUBLES, width) for name, row in _FRAME_ROWS.items()}
    frame = np.array([rows[row] for row in sorted(rows)])
    read.require(frame[SCALE].min() > 0, "scale", "is not positive")
    return frame


def encode_pca(model: PCA) -> Entries:
    fit = model._fit
    return {
        **parameters(model),
        **encode_frame(fit.frame),
        "components": fit.axes,
        "squares": fit.values,
        "total_squares": fit.total,
        "unexplained_squares": fit.unexplained,
        "unit": fit.unit,
        "column_deviations": fit.column_deviations,
        "n_samples": fit.n_samples,
        "n_axes": fit.n_axes,
        "solver": fit.solver,
        "standardized": bool(fit.standardized),
        "whitened": bool(fit.whitened),
        "input_epsilon": fit.input_epsilon,
        "product_epsilon": fit.square_epsilon,
    }


def decode_pca(read: Reader, width: int | None = None) -> PCA:
    axes = read.array("components", FLOATS, None, width)
    squares = read.array("squares", DOUBLES, len(axes))
    read.require(squares.min() >= 0, "squares", "are negative")
    model = read.model(PCA)
    model._result = Fit(
        values=squares,
        axes=axes,
        frame=decode_frame(read, axes.shape[1]),
        total=read.number("total_squares"),
        unexplained=read.number("unexplained_squares"),
        unit=read.number("unit", above=0),
        column_deviations=read.array("column_deviations", DOUBLES, axes.shape[1]),
        n_samples=whole(read.number("n_samples", above=1)),
        n_axes=read.count("n_axes", 1, axes.shape[1]),
        solver=read.choice("solver", SOLVERS),
        standardized=read.flag("standardized"),
        whitened=read.flag("whitened"),
        input_epsilon=read.number("input_epsilon"),
        square_epsilon=read.number("product_epsilon"),
    )
    model.n_samples_, model.n_features_in_ = model._result.n_samples, axes.shape[1]
    return model
