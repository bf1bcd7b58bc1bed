"""Charts: what is drawn, what is refused, and what is left alone."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pcacore
from pcacore import PCA, FastICA, ShapeModel, plot
from pcacore.faces import Eigenfaces


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


@pytest.fixture
def X(rng):
    return rng.standard_normal((30, 12)) * np.arange(1, 13)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def look(points):
    return to_hex(points.get_facecolor()[0]), points.get_paths()[0].vertices.tobytes()


MODELS = {
    "core": lambda X: (PCA(4, whiten=True).fit(X), X),
    "stack": lambda X: (PCA(4).fit(X), X.reshape(30, 6, 2)),
    "adapter": lambda X: (pcacore.sklearn.PCA(4).fit(X), X),
    "named": lambda X: (
        pcacore.sklearn.IncrementalPCA(4).fit(frame := pd.DataFrame(X).add_prefix("x")),
        frame,
    ),
    "faces": lambda X: (Eigenfaces(4).fit(faces := X.reshape(30, 6, 2), range(30)), faces),
}


@pytest.mark.parametrize("kind", MODELS)
def test_scree_and_error_curve_show_the_spectrum(kind, X, ax):
    model, data = MODELS[kind](X)
    squares = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    shares = squares[:4] / squares.sum()
    assert plot.scree(model, ax=ax) is ax
    assert_allclose([bar.get_height() for bar in ax.patches], shares)
    assert_allclose(ax.lines[0].get_xydata().T, [[1, 2, 3, 4], shares.cumsum()])
    ax.clear()
    assert plot.error_curve(model, data, ax=ax) is ax
    left = [squares[m:].sum() / X.size for m in range(5)]
    assert_allclose(ax.lines[0].get_xydata().T, [range(5), left])
    assert ax.get_ylim()[0] == 0


def test_a_long_scree_is_one_patch(rng, ax):
    model = PCA().fit(rng.standard_normal((90, 80)))
    (steps,) = plot.scree(model, ax=ax).patches
    assert_allclose(steps.get_data().values, model.explained_variance_ratio_)


def test_named_error_curves_of_shapes(rng, ax):
    shapes = 10 * rng.standard_normal((6, 2)) + rng.standard_normal((12, 6, 2))
    model = ShapeModel().fit(shapes[:8])
    plot.error_curve(model, {"_train": shapes[:8], 2: shapes[8:]}, ax=ax)
    assert legend(ax) == ["_train", "2"]
    assert_allclose(ax.lines[1].get_ydata(), model.error_curve(shapes[8:]))
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


def test_scores_by_group(X, ax):
    model, groups = PCA(3).fit(X), np.array(["s10", "s2", "s1"] * 10)
    scores = model.transform(X)
    assert plot.scores(scores, groups, components=(2, 0), model=model, ax=ax) is ax
    assert legend(ax) == ["s1", "s2", "s10"]
    for name, points, key in zip(
        legend(ax), ax.collections, ax.get_legend().legend_handles, strict=True
    ):
        assert_array_equal(points.get_offsets(), scores[groups == name][:, [2, 0]])
        assert look(points)[0] == to_hex(key.get_color())
    assert ax.get_xlabel() == f"PC3 ({100 * model.explained_variance_ratio_[2]:.1f}%)"


@pytest.mark.parametrize("pick", [np.s_[:, 0], np.s_[:, :1]])
def test_one_component_is_drawn_against_the_row(pick, X, ax):
    plot.scores(X[pick], ax=ax)
    assert_array_equal(ax.collections[0].get_offsets().T, [X[:, 0], range(30)])
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_legend()) == ("PC1", "row", None)


@pytest.mark.parametrize(
    "groups",
    [
        [2, None, 10, float("nan")],
        np.array([2, np.nan, 10, np.nan]),
        np.ma.array([2, 2, 10, 7], mask=[0, 1, 0, 1]),
        pd.Series([2, None, 10, None], dtype="Int64", index=[3, 2, 1, 0]),
        pd.Series(["2", None, "10", None], dtype="string"),
        pd.Categorical(["2", None, "10", None]),
        pd.DataFrame({"kind": [2, None, "10", pd.NaT]}),
    ],
)
def test_missing_labels_make_one_group(groups, X, ax):
    plot.scores(X[:4], groups, ax=ax)
    assert legend(ax) == ["2", "10", "(missing)"]
    for points, rows in zip(ax.collections, ([1, 3], [0], [2]), strict=True):
        assert_array_equal(points.get_offsets(), X[rows, :2])


def test_fifty_groups_all_look_different(rng, ax):
    plot.scores(rng.standard_normal((50, 2)), range(50), ax=ax)
    assert len(set(map(look, ax.collections))) == len(legend(ax)) == 50


def test_a_crowd_keeps_every_point(rng, ax):
    scores = rng.standard_normal((6000, 2))
    plot.scores(scores, np.arange(6000) % 400, ax=ax)
    drawn = np.concatenate([points.get_offsets() for points in ax.collections])
    assert_array_equal(np.sort(drawn, axis=0), np.sort(scores, axis=0))
    assert all(points.get_rasterized() for points in ax.collections)
    assert legend(ax) == ["400 groups"]


def test_a_measurement_gets_a_colour_bar(X, ax):
    plot.scores(X, X[:, 0], ax=ax)
    assert ax.get_legend() is None
    assert_allclose(ax.child_axes[0].get_ylim(), [X[:, 0].min(), X[:, 0].max()])
    assert X[:, 0].max() in ax.collections[-1].get_offsets()[:, 0]
    assert look(ax.collections[-1])[0] == "#fde725"  # the top of viridis


def test_labels_are_drawn_literally(X, ax):
    # The script A is in Matplotlib's STIX fonts, but not in its default one.
    literal = ["$5 to $6", r"$\nonsense{$", "_private", "Lưu 𝒜", "a\\b"]
    changed = {"tab\t": r"tab\t", "\udcff": r"\udcff", "x" * 99: "x" * 19 + "…" + "x" * 20}
    plot.scores(X[:8], [*literal, *changed], ax=ax)
    assert set(legend(ax)) == {*literal, *changed.values()}
    assert not any(text.get_parse_math() for text in ax.get_legend().get_texts())
    for kind in ("png", "svg", "pdf"):
        ax.figure.savefig(io.BytesIO(), format=kind)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda X: plot.scree(PCA()), pcacore.NotFittedError, "not fitted"),
        (lambda X: plot.scree(X), TypeError, "not ndarray"),
        (lambda X: plot.scree(FastICA(1).fit(X)), TypeError, "no order"),
        (lambda X: plot.scree(PCA().fit(X), ax=[1]), TypeError, "one ordinary 2-D"),
        (lambda X: plot.error_curve(PCA().fit(X), {}), ValueError, "empty dict"),
        (lambda X: plot.scores(X, [1, 2]), ValueError, r"shape \(30,\)"),
        (lambda X: plot.scores(X[:0]), ValueError, "empty"),
        (lambda X: plot.scores(X, components=(0, 12)), ValueError, "from 0 to 11"),
        (lambda X: plot.scores(X, model=PCA(2).fit(X)), ValueError, "only 2"),
        (lambda X: plot.scores([[0, 1, np.nan]], components=2), ValueError, "row 0, column 2"),
    ],
)
def test_refusals(call, error, words, X):
    with pytest.raises(error, match=words):
        call(X)


def test_new_figures_and_no_global_changes(run_python):
    run_python(
        """
        import sys
        import numpy as np
        import pcacore
        assert "matplotlib" not in sys.modules
        plot = pcacore.plot
        assert "matplotlib.pyplot" not in sys.modules
        from matplotlib import pyplot
        pyplot.show = lambda: sys.exit("show was called")
        before = dict(pyplot.rcParams)
        X = np.random.default_rng(0).random((9, 30))
        model, images = pcacore.PCA(2).fit(X), X.reshape(9, 5, 6)
        shapes = pcacore.ShapeModel().fit(np.arange(30).reshape(15, 2) ** 2 + X.reshape(9, 15, 2))
        axes = [
            plot.scree(model), plot.scores(X), plot.error_curve(model, X),
            plot.components(model, (5, 6)), plot.reconstructions(model, images[0]),
            plot.matches(images[0], images[1]), plot.shapes(shapes), plot.modes(shapes),
        ]
        assert [ax.figure.number for ax in axes] == pyplot.get_fignums() == list(range(1, 9))
        assert dict(pyplot.rcParams) == before
        """,
        MPLBACKEND="agg",
    )


def test_missing_matplotlib_names_the_extra(run_python):
    script = "import sys; sys.modules['matplotlib'] = None; import pcacore.plot"
    assert 'pip install "pcacore[plot]"' in run_python(script, succeeds=False).stderr
