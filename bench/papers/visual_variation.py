"""Hedberg, Svensson, Hansson and Jarf (2011), "Visuell variation": PCA of faces and of hands.

python bench/papers/visual_variation.py [--out FOLDER] [--quick]
"""

import argparse
import time

import numpy as np
from common import (
    CREDITS,
    Array,
    load_hands,
    load_orl,
    make_parser,
    mean_and_spread,
    print_table,
    random_splits,
    save_plot,
    split_per_person,
    subplots,
)

from pcacore import PCA, ExactIndex, ShapeModel, plot, procrustes
from pcacore.faces import Eigenfaces


def compare_solvers(faces: Array, arguments: argparse.Namespace) -> None:
    """Measure both of the paper's methods against LAPACK's SVD."""
    # The covariance of whole faces is 10304 x 10304, so that method gets every third pixel.
    small = faces[:, ::3, ::3]
    count = 20 if arguments.quick else len(faces) - 1
    rows = []
    for images, solvers in ((small, ("covariance", "power")), (faces, ("gram", "power"))):
        data = images.reshape(len(images), -1)
        centred = data - data.mean(axis=0)
        exact = np.linalg.svd(centred.T, compute_uv=False)[:count]
        for solver in solvers:
            start = time.perf_counter()
            model = PCA(count, solver=solver).fit(data)
            seconds = time.perf_counter() - start
            axes = model.components_
            residuals = axes @ centred.T @ centred - exact[:, None] ** 2 * axes
            errors = (
                np.abs(model.singular_values_ / exact - 1).max(),
                np.linalg.norm(residuals, axis=1).max() / exact[0] ** 2,
                np.abs(axes @ axes.T - np.eye(count)).max(),
            )
            paper = "errors pile up" if solver == "power" else None
            size = "{}×{}".format(*images.shape[1:])
            rows.append([solver, size, paper, *(f"{e:.0e}" for e in errors), f"{seconds:.2f}"])
    print_table(
        f"Covariance and power-deflation PCA: the worst of {count} eigenfaces",
        ["solver", "pixels", "paper", "singular value", "residual", "orthogonality", "seconds"],
        rows,
    )
    figure, panel = subplots(figsize=(8.5, 4.2))
    plot.components(model, faces.shape[1:], ax=panel)
    figure.supxlabel(CREDITS["orl"], fontsize="small")
    save_plot(figure, arguments, "visual-variation-eigenfaces")


def compression(faces: Array, labels: Array, arguments: argparse.Namespace) -> None:
    """Train on 39 people, and rebuild their faces and the last person's from m coefficients."""
    data = faces.reshape(len(faces), -1)
    train, test = data[labels < 39], data[labels == 39]
    model = PCA(len(train) - 1).fit(train)
    sets = {"training faces": train, "person 40": test}
    curves = {name: model.error_curve(rows) for name, rows in sets.items()}
    counts = [1, 5, 15, 35, 45, 150, model.n_components_]
    print_table(
        "Compression: mean squared pixel error",
        ["coefficients", *curves],
        [[m, *(curve[m] for curve in curves.values())] for m in counts],
    )
    figure, axes = subplots()
    plot.error_curve(model, sets, ax=axes)
    save_plot(figure, arguments, "visual-variation-compression")

    figure, axes = subplots(figsize=(11.2, 4.2))
    plot.reconstructions(model, [train[0], test[0]], counts, image_shape=faces.shape[1:], ax=axes)
    figure.supxlabel(CREDITS["orl"], fontsize="small")
    save_plot(figure, arguments, "visual-variation-rebuilt")


def recognition(faces: Array, labels: Array, arguments: argparse.Namespace) -> None:
    """Name faces by the nearest neighbour, from nine images a person and from one."""
    counts, n_splits = [1, 2, 3, 5, 9, 15, 25, 39], 2 if arguments.quick else 10

    def curve(train: Array, test: Array) -> list[float]:
        models = (Eigenfaces(m).fit(faces[train], labels[train]) for m in counts)
        return [model.score(faces[test], labels[test]) for model in models]

    tenth = curve(*split_per_person(labels, 9, None))
    large = np.array([curve(*split) for split in random_splits(labels, 9, n_splits)])
    rng, small = np.random.default_rng(0), []
    for train, test in random_splits(labels, 1, 3 * n_splits):
        small.append(curve(train, rng.choice(test, 10, replace=False)))
    print_table(
        "Recognition: the share named rightly",
        [
            "components",
            "paper, 360 + 40",
            "360 + each tenth image",
            f"360 + 40, {len(large)} splits",
            f"40 + 10, {len(small)} splits",
        ],
        [
            [m, "levels off" if m == 9 else None, f"{40 * one:.0f} of 40", *map(mean_and_spread, r)]
            for m, one, *r in zip(counts, tenth, large.T, np.transpose(small), strict=True)
        ],
    )
    figure, axes = subplots()
    axes.plot(counts, tenth, "o-", label="360 training faces, each tenth image held out")
    axes.plot(counts, large.mean(axis=0), "o-", label="360 training faces, random splits")
    axes.plot(counts, np.mean(small, axis=0), "o-", label="40 training faces, random splits")
    axes.set(xlabel="components", ylabel="share named rightly", ylim=(0, 1))
    axes.legend()
    save_plot(figure, arguments, "visual-variation-recognition")


def hands(arguments: argparse.Namespace) -> None:
    """Turn unit hands onto the first, fit 30, and match and rebuild the other 10."""
    given = load_hands()
    centred = given - given.mean(axis=1, keepdims=True)
    unit = centred / np.linalg.norm(centred, axis=(1, 2), keepdims=True)
    aligned = procrustes(unit, unit[0], scale=False).aligned
    train, test = np.split(aligned.reshape(len(aligned), -1), [30])
    model, tangent = PCA(len(train) - 1).fit(train), ShapeModel().fit(given[:30])
    errors, shares = model.error_curve(test), model.explained_variance_ratio_.cumsum()

    def matches(m: int) -> Array:
        index = ExactIndex(model.transform(train)[:, :m])
        return index.search(model.transform(test)[:, :m], 1)[1][:, 0]

    closest = ExactIndex(train).search(test, 1)[1][:, 0]
    print_table(
        "Hands: 30 to train, 10 to test",
        [
            "modes",
            "paper",
            "training variance kept",
            "the same, by ShapeModel",
            "test error left",
            "matches as by all landmarks",
        ],
        [
            [
                m,
                "suffice" if m == 3 else None,
                shares[m - 1],
                tangent.explained_variance_ratio_[:m].sum(),
                errors[m] / errors[0],
                f"{(matches(m) == closest).sum()} of 10",
            ]
            for m in (1, 2, 3, 5, 10, 29)
        ],
    )

    figure, panels = subplots(3, 5, figsize=(14, 9))
    for panel, shapes, title in zip(
        panels[0], (given, aligned), ("given", "aligned"), strict=False
    ):
        plot.shapes(shapes, outline="open", ax=panel).set_title(title)
    # The paper's modes are those of plain PCA, which plot.modes does not take.
    for mode, panel in enumerate(panels[0, 2:4]):
        step = 2 * np.sqrt(model.explained_variance_[mode]) * model.components_[mode]
        ends = (model.mean_ + np.outer([-1, 1], step)).reshape(2, -1, 2)
        plot.shapes(ends, outline="open", ax=panel).set_title(f"mean ± 2 sd of mode {mode + 1}")
    plot.error_curve(model, test, ax=panels[0, 4]).set_title("test hands")
    for panel, probe, match in zip(panels[1:].flat, aligned[30:], matches(3), strict=True):
        plot.shapes(aligned[match], reference=probe, outline="open", ax=panel).get_legend().remove()
    panels[1, 2].set_title("test hands (black) and their matches by 3 modes")
    figure.supxlabel(CREDITS["hands"], fontsize="small")
    save_plot(figure, arguments, "visual-variation-hands")


if __name__ == "__main__":
    options = make_parser(__doc__).parse_args()
    orl, people = load_orl()
    compare_solvers(orl, options)
    compression(orl, people, options)
    recognition(orl, people, options)
    hands(options)
    print(CREDITS["orl"], CREDITS["hands"])
