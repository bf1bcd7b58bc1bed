"""How often Eigenfaces, with its default thresholds, names enrolled people, strangers and scenery.

python bench/papers/eigenfaces_rates.py [--quick]
"""

import argparse

import numpy as np
import pywt
from common import (
    CREDITS,
    Array,
    load_olivetti,
    load_orl,
    make_parser,
    mean_and_spread,
    print_table,
    split_per_person,
)

from pcacore.faces import Eigenfaces

ENROLLED = 30
SETTINGS = [  # the name, images a person, and parameters
    ("defaults", 7, {}),
    ("sym6, level 2", 7, {"wavelet": "sym6"}),
    ("class means", 7, {"match": "mean"}),
    ("one image a person", 1, {}),
]


def scenery(shape: tuple[int, int], rng: np.random.Generator, count: int = 20) -> Array:
    """Return `count` each of plaster walls, brick walls, pages and cuts from photographs."""
    y, x = np.indices(shape)
    photographs = [pywt.data.ascent(), pywt.data.aero()]
    pictures = []
    for index in range(count):
        light = rng.uniform(40, 220) + rng.normal(0, 0.3) * x + rng.normal(0, 0.3) * y
        plaster = light + rng.normal(0, rng.uniform(0, 10), shape)
        course = rng.integers(6, 20)
        mortar = (y % course < 2) | ((x + y // course * course) % (2 * course) < 2)
        ink = (y % course < course // 2) & (rng.random(shape) < 0.5) & (x > 5)
        top, left = rng.integers(0, 512 - max(shape), 2)
        cut = photographs[index % 2][top + y, left + x]
        pictures += [plaster, plaster + 60 * mortar, np.where(ink, 30, rng.uniform(170, 250)), cut]
    return np.clip(pictures, 0, 255).astype(np.uint8)


def rates(faces: Array, labels: Array, n_train: int, seed: int, **params: object) -> list[float]:
    """Return one split's shares, in the order of the table's columns."""
    rng = np.random.default_rng(seed)
    enrolled = np.isin(labels, rng.permutation(np.unique(labels))[:ENROLLED])
    train, test = (part[enrolled[part]] for part in split_per_person(labels, n_train, seed))
    model = Eigenfaces(**params).fit(faces[train], labels[train])
    own = model.identify(faces[test])
    strangers = model.identify(faces[~enrolled]).status
    others = model.identify(scenery(faces.shape[1:], rng)).status
    outcomes = [
        own.label == labels[test],
        (own.status == "known") & (own.nearest != labels[test]),
        strangers == "known",
        strangers == "not_a_face",
        others == "known",
        others == "not_a_face",
    ]
    return [float(outcome.mean()) for outcome in outcomes]


def report(arguments: argparse.Namespace) -> None:
    """Print the table of known and unknown rates."""
    splits = 2 if arguments.quick else 10
    rows: list[list[object]] = [["aim", "defaults", "≥ 0.70", None, "≤ 0.10", None, "0", None]]
    for data_set, (faces, labels) in {"ORL": load_orl(), "Olivetti": load_olivetti()}.items():
        for name, n_train, params in SETTINGS:
            shares = [rates(faces, labels, n_train, seed, **params) for seed in range(splits)]
            rows.append([data_set, name, *map(mean_and_spread, np.transpose(shares))])
    print_table(
        f"Known and unknown faces: {ENROLLED} people enrolled from 7 images, {splits} splits",
        [
            "faces",
            "settings",
            "enrolled, named rightly",
            "enrolled, misnamed",
            "strangers named",
            "strangers not a face",
            "scenery named",
            "scenery not a face",
        ],
        rows,
    )
    print(CREDITS["orl"], CREDITS["olivetti"], end="\n\n")


if __name__ == "__main__":
    report(make_parser(__doc__).parse_args())
