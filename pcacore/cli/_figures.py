"""The figures of `fit` and `shapes`. Importing this loads Matplotlib, but never pyplot."""

from pathlib import Path
from typing import Literal

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from pcacore import PCA, ShapeModel, plot
from pcacore._types import Array
from pcacore.cli._progress import Progress

# Panels are placed by hand, since a layout engine would draw everything twice.
_INCHES, _DOTS_PER_INCH = (12, 8.5), 100
_SCREE, _SCORES = (0.07, 0.6, 0.33, 0.37), (0.48, 0.6, 0.37, 0.37)
_BELOW, _BELOW_WITH_TICKS = (0.03, 0.03, 0.94, 0.49), (0.11, 0.07, 0.76, 0.44)
_BELOW_LEFT, _BELOW_RIGHT = (0.02, 0.05, 0.4, 0.47), (0.44, 0.05, 0.54, 0.47)


def draw_fit(
    path: Path, pca: PCA, scores: Array, labels: list[str] | None, sample_shape: tuple[int, ...]
) -> None:
    with Progress("drawing"):
        figure = _with_charts(pca, scores, labels)
        if len(sample_shape) > 1:
            plot.components(pca, sample_shape, ax=figure.add_axes(_BELOW))
        else:
            plot.components(pca, ax=figure.add_axes(_BELOW_WITH_TICKS))
        _save(figure, path)


def draw_shapes(
    path: Path, model: ShapeModel, scores: Array, outline: Literal["open", "closed"] | None
) -> None:
    with Progress("drawing"):
        figure = _with_charts(model, scores, None)
        plot.shapes(model, outline=outline, ax=figure.add_axes(_BELOW_LEFT))
        plot.modes(model, outline=outline, ax=figure.add_axes(_BELOW_RIGHT))
        _save(figure, path)


def _with_charts(model: PCA | ShapeModel, scores: Array, labels: list[str] | None) -> Figure:
    figure = Figure(_INCHES, _DOTS_PER_INCH)
    FigureCanvasAgg(figure)
    plot.scree(model, ax=figure.add_axes(_SCREE))
    plot.scores(scores, labels, model=model, ax=figure.add_axes(_SCORES))
    return figure


def _save(figure: Figure, path: Path) -> None:
    """Save the figure, widened if long labels take a legend past its edge."""
    legends = filter(None, (ax.get_legend() for ax in figure.axes))
    extent = Bbox.union([figure.bbox, *(legend.get_window_extent() for legend in legends)])
    inches = extent.transformed(figure.dpi_scale_trans.inverted())
    figure.savefig(path, bbox_inches=inches, pil_kwargs={"compress_level": 3})
