"""Gao, He and Bai (2008): local multi-channel Gabor filters and ICA, and GaborFaces' defaults.

    python bench/papers/gabor_ica.py [--yale FOLDER]

FOLDER holds the Yale faces (subject01.happy and so on), cropped and aligned to one size.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import common
import numpy as np
from common import Array, mean_and_spread, print_table

import pcacore
from pcacore.faces import GaborFaces, RBFNetwork
from pcacore.faces._local_gabor import LocalGabor
from pcacore.faces._reduction import Reduction

# The defaults were chosen on other splits, with seeds below 10.
FIRST_SEED = 1000
# The paper keeps every pixel, which gives ICA 55,000 samples a block. This leaves about 1,200.
CELLS = 14
BLOCKS = (1, 2, 3, 4, 5, 6)


class Cached(GaborFaces):
    """Filters each image once, however many splits it is in."""

    memory: dict[tuple[LocalGabor, bytes], list[Array]] = {}  # noqa: RUF012

    def _describe(self, gabor: LocalGabor, stack: Array) -> Iterator[Array]:
        keys = [(gabor, image.tobytes()) for image in stack]
        new = [i for i, key in enumerate(keys) if key not in self.memory]
        if new:
            for i, *blocks in zip(new, *gabor.describe(stack[new]), strict=True):
                self.memory[keys[i]] = blocks
        return map(np.stack, zip(*(self.memory[key] for key in keys), strict=True))


@dataclass
class Pixels:
    """The paper's baselines: full-rank PCA of the pixels, ICA if asked, and the network."""

    ica: str | None = None

    def fit(self, images: Array, labels: Array) -> "Pixels":
        rows = images.reshape(len(images), -1).astype(np.float32)
        self.reduction = Reduction.fit(rows, None, False, self.ica)
        self.network = RBFNetwork().fit(self.reduction.apply(rows), labels)
        return self

    def predict(self, images: Array) -> Array:
        return self.network.predict(self.reduction.apply(images.reshape(len(images), -1)))


@dataclass(frozen=True)
class Trial:
    """Random splits of a set of faces, drawn from `people` of its people if that is given."""

    images: Array
    labels: Array
    n_train: int
    n_splits: int
    people: int | None = None

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """Share out the training faces evenly: 100 among 40 people is two or three each."""
        for seed in range(FIRST_SEED, FIRST_SEED + self.n_splits):
            rng = np.random.default_rng(seed)
            people = rng.permutation(np.unique(self.labels))[: self.people]
            own = [rng.permutation(np.flatnonzero(self.labels == person)) for person in people]
            turns = np.concatenate([np.arange(len(indices)) for indices in own])
            order = np.concatenate(own)[np.argsort(turns, kind="stable")]
            yield order[: self.n_train], order[self.n_train :]

    def hits(self, model: Any) -> Array:
        """Return whether each test face was named correctly, with a row for each split."""
        return np.array(
            [
                model.fit(self.images[train], self.labels[train]).predict(self.images[test])
                == self.labels[test]
                for train, test in self.splits()
            ]
        )


def rate(hits: Array) -> str:
    return mean_and_spread(hits.mean(axis=1))


def side_lit(faces: Array) -> Array:
    """Light a third of the faces from each side, with a wavy shadow 17 times darker."""
    rng = np.random.default_rng(FIRST_SEED)
    count, height, width = faces.shape
    x, y = np.linspace(-1, 1, width), np.linspace(-1, 1, height)[:, None]
    side = rng.integers(-1, 2, (count, 1, 1))
    offset, slope, phase = rng.uniform(-1, 1, (3, count, 1, 1))
    edge = 0.25 * offset + 0.3 * slope * y + 0.12 * np.sin(4 * y + np.pi * phase)
    light = np.where(side, 0.08 + 1.3 / (1 + np.exp(-side * (x - edge) / 0.08)), 1)
    return (faces * light + rng.normal(0, 1.5, faces.shape)).clip(0, 255).round().astype(np.uint8)


def on_yale(yale: Trial | None, model: Any) -> str:
    return rate(yale.hits(model)) if yale else "not run"


def paper_rows(orl: Trial, yale: Trial | None) -> None:
    recipe = partial(Cached.paper, cells=CELLS)
    methods = {
        "PCA": (0.795, 0.739, Pixels()),
        "ICA": (0.907, 0.873, Pixels("logcosh")),
        "Gabor": (0.937, 0.897, recipe(blocks=1, ica=None)),
        "Gabor + ICA": (0.965, 0.933, recipe(blocks=1)),
        "local Gabor + ICA (the method)": (0.987, 0.969, recipe()),
        "local Gabor": (None, None, recipe(ica=None)),
    }
    hits = {name: orl.hits(model) for name, (*_, model) in methods.items()}
    print_table(
        "The paper's methods, each with an RBF network",
        ["method", "paper, column 1", "paper, column 2", "ORL, 100 to train", "Yale, 45"],
        [
            [name, first, second, rate(hits[name]), on_yale(yale, model)]
            for name, (first, second, model) in methods.items()
        ],
    )
    pairs = [("PCA", "ICA"), ("Gabor", "Gabor + ICA"), ("local Gabor", list(methods)[4])]
    print_table(
        "What full-rank ICA changes on ORL",
        ["added to", "answers", "put right", "made wrong"],
        [
            [old, hits[old].size, (hits[new] > hits[old]).sum(), (hits[new] < hits[old]).sum()]
            for old, new in pairs
        ],
    )


def block_sweep(orl: Trial, arguments: argparse.Namespace) -> None:
    sizes = BLOCKS[:3] if arguments.quick else BLOCKS
    models = {
        "paper's features, without ICA": partial(Cached.paper, cells=CELLS, ica=None),
        "defaults": Cached,
    }
    results = {name: [orl.hits(make(blocks=b)) for b in sizes] for name, make in models.items()}
    names = [f"{size}×{size}" for size in sizes]
    print_table(
        "Blocks, on ORL with 100 to train (the paper finds 3×3 and 4×4 best)",
        ["blocks", *models],
        zip(names, *(map(rate, hits) for hits in results.values()), strict=True),
    )
    figure, axes = common.subplots()
    for name, hits in results.items():
        rates = np.mean(hits, axis=2)
        axes.errorbar(names, rates.mean(1), rates.std(1, ddof=1), fmt="o-", capsize=3, label=name)
    axes.set(xlabel="blocks", ylabel="recognition rate", title="ORL, 100 faces to train")
    axes.legend()
    common.save_plot(figure, arguments, "gabor_ica_blocks")


def default_rows(trials: dict[str, Trial], yale: Trial | None) -> None:
    rows = [[name, rate(trial.hits(Cached()))] for name, trial in trials.items()]
    rows.append(["Yale, 45", on_yale(yale, Cached())])
    print_table("GaborFaces' defaults", ["faces, and how many to train", "rate"], rows)


def ablations(trials: dict[str, Trial]) -> None:
    models = {
        "defaults": Cached(),
        "`mirror=False`": Cached(mirror=False),
        "`log=False`": Cached(log=False),
        "`whiten=False`": Cached(whiten=False),
        "paper's features, without ICA": Cached.paper(cells=CELLS, ica=None),
        "PCA of pixels": Pixels(),
    }
    print_table(
        "What each default earns",
        ["model", *trials],
        [[name, *(rate(t.hits(model)) for t in trials.values())] for name, model in models.items()],
    )


def load_yale(folder: Path | None, n_splits: int) -> Trial | None:
    if folder is None:
        return None
    found = pcacore.io.read_images(folder, labels=r"subject(\d+)", color=False)
    return Trial(found.images, np.asarray(found.labels), 45, n_splits)


def main() -> None:
    parser = common.make_parser(__doc__)
    parser.add_argument("--yale", type=Path, metavar="FOLDER", help="the Yale faces")
    arguments = parser.parse_args()
    n_splits = 2 if arguments.quick else 10
    orl, (olivetti, people) = common.load_orl(), common.load_olivetti()
    yale = load_yale(arguments.yale, n_splits)
    few = Trial(*orl, 100, n_splits)
    hard = {
        "ORL, 100": few,
        "Olivetti in side light, 15 people, 45": Trial(
            side_lit(olivetti), people, 45, n_splits, 15
        ),
    }
    easy = {
        "ORL, 200": Trial(*orl, 200, n_splits),
        "Olivetti, 280": Trial(olivetti, people, 280, n_splits),
    }
    print(f"Mean ± standard deviation over {n_splits} random splits.\n")
    default_rows(hard | easy, yale)
    ablations(hard)
    block_sweep(few, arguments)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", pcacore.ConvergenceWarning)
        paper_rows(few, yale)
    stopped = sum(warning.category is pcacore.ConvergenceWarning for warning in caught)
    print(f"FastICA reached its limit of iterations in {stopped} fits.\n")
    print(common.CREDITS["orl"], common.CREDITS["olivetti"])


if __name__ == "__main__":
    main()
