"""Repeat Zhang, Ma, Yang and Wang: a wavelet low band, then PCA, on the Olivetti faces.

    python bench/papers/wavelet_pca.py [--width SHARE] [--epochs N] [--batch N] [--no-vgg]

Seven images of each person train and three test. The paper's classifier is VGG-16, which sees the
images rebuilt from their PCA features. It is scaled down to run in minutes on one core;
`--width 1 --batch 256` is the paper's size.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from common import (
    CREDITS,
    Array,
    load_olivetti,
    make_parser,
    mean_and_spread,
    print_table,
    random_splits,
    save_plot,
    split_per_person,
    subplots,
)

from pcacore import PCA, ExactIndex
from pcacore.faces import RBFNetwork
from pcacore.image import wavelet_lowpass

TRAINING_IMAGES, COMPONENTS = 7, 50
FRONT_ENDS = {"none": ("haar", 0)} | {
    f"{wavelet} {level}": (wavelet, level)
    for wavelet in ("haar", "db5", "sym6")
    for level in (1, 2, 3)
}
# Only the paper's text was available, without the figures of its table.
CLAIMS = dict.fromkeys(("haar 3", "db5 3", "sym6 3"), "much worse") | {
    "sym6 2": "best; 10% more accurate and 37% quicker than none"
}

Classifier = Callable[[Array, Array, Array], Array]


def nearest_neighbour(known: Array, labels: Array, probes: Array) -> Array:
    """Name each probe after the closest training face."""
    return labels[ExactIndex(known).search(probes, 1)[1][:, 0]]


def rbf_network(known: Array, labels: Array, probes: Array) -> Array:
    """Name each probe by a network that chooses its settings on the training faces."""
    return RBFNetwork().fit(known, labels).predict(probes)


CLASSIFIERS = {"nearest neighbour": nearest_neighbour, "RBF network": rbf_network}


def extract(faces: Array, front_end: str, train: Array) -> tuple[Array, PCA, tuple[int, ...]]:
    """Return every face's features, the PCA of the training faces, and the shape of a band."""
    bands = wavelet_lowpass(faces, *FRONT_ENDS[front_end])
    rows = bands.reshape(len(bands), -1)
    pca = PCA(COMPONENTS).fit(rows[train])
    return pca.transform(rows), pca, bands.shape[1:]


def rebuild(faces: Array, front_end: str, train: Array) -> Array:
    """Return each face's band as its features describe it."""
    features, pca, shape = extract(faces, front_end, train)
    return pca.inverse_transform(features).reshape(-1, *shape)


def recognise(
    faces: Array, labels: Array, front_end: str, classify: Classifier, train: Array, test: Array
) -> tuple[float, float]:
    """Return the accuracy, and the CPU seconds from pixels to names, training included."""
    start = time.process_time()
    features = extract(faces, front_end, train)[0]
    names = classify(features[train], labels[train], features[test])
    return float(np.mean(names == labels[test])), time.process_time() - start


def compare_classifiers(faces: Array, labels: Array, count: int) -> dict[str, list[float]]:
    """Print the table of pcacore's classifiers, and return their accuracies on the first split."""
    splits = [split_per_person(labels, TRAINING_IMAGES, None)]
    splits += random_splits(labels, TRAINING_IMAGES, count)
    accuracies: dict[str, list[float]] = {name: [] for name in CLASSIFIERS}
    rows = []
    for front_end in FRONT_ENDS:
        row: list[object] = [front_end]
        for name, classify in CLASSIFIERS.items():
            run = partial(recognise, faces, labels, front_end, classify)
            (first, *others), seconds = zip(*(run(*split) for split in splits), strict=True)
            accuracies[name].append(first)
            row += [first, mean_and_spread(others), f"{1e3 * min(seconds):.1f}"]
        rows.append(row)
    headings = ["wavelet, level"]
    for name in CLASSIFIERS:
        headings += [f"{name}, first {TRAINING_IMAGES}", f"{count} random splits", "CPU ms"]
    print_table(f"Wavelet and {COMPONENTS} components, by pcacore's classifiers", headings, rows)
    return accuracies


def compare_vgg(faces: Array, labels: Array, options: argparse.Namespace) -> list[float]:
    """Print the table of the paper's classifier, and return its accuracies."""
    from wavelet_pca_vgg import Scale, train_and_test

    scale = Scale(options.width, options.epochs or (2 if options.quick else 50), options.batch)
    train, test = split_per_person(labels, TRAINING_IMAGES, None)
    accuracies, rows = [], []
    for front_end in FRONT_ENDS:
        images = rebuild(faces, front_end, train)
        outcome = train_and_test(images, labels, train, test, scale, options.seed)
        accuracies.append(outcome.accuracy)
        size = "×".join(map(str, images.shape[1:]))
        figures = [outcome.train_accuracy, outcome.accuracy, f"{outcome.seconds:.1f}"]
        rows.append([front_end, size, *figures, CLAIMS.get(front_end)])
    print_table(
        f"VGG-16 at width {scale.width:g}, {scale.epochs} epochs in batches of {scale.batch}",
        ["wavelet, level", "band", "training accuracy", "test accuracy", "CPU s", "the paper"],
        rows,
    )
    return accuracies


def plot_bands(faces: Array, labels: Array, options: argparse.Namespace) -> None:
    """Draw a test face's bands, and below them what the features keep."""
    train, test = split_per_person(labels, TRAINING_IMAGES, None)
    figure, axes = subplots(2, len(FRONT_ENDS), figsize=(13, 3.3))
    for (above, below), (front_end, settings) in zip(axes.T, FRONT_ENDS.items(), strict=True):
        above.imshow(wavelet_lowpass(faces[test[0]], *settings), cmap="gray")
        below.imshow(rebuild(faces, front_end, train)[test[0]], cmap="gray")
        above.set(title=front_end, xticks=[], yticks=[])
        below.set(xticks=[], yticks=[])
    axes[0, 0].set_ylabel("low band")
    axes[1, 0].set_ylabel("rebuilt")
    figure.supxlabel(CREDITS["olivetti"], fontsize="small")
    save_plot(figure, options, "wavelet_bands")


def plot_accuracies(accuracies: dict[str, list[float]], options: argparse.Namespace) -> None:
    """Draw each classifier's accuracy against the front end."""
    figure, axes = subplots(figsize=(8, 4))
    for (name, values), marker in zip(accuracies.items(), "os^", strict=False):
        axes.plot(list(FRONT_ENDS), values, marker, label=name)
    axes.set(xlabel="wavelet, level", ylabel="accuracy on each person's last three images")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.supxlabel(CREDITS["olivetti"], fontsize="small")
    save_plot(figure, options, "wavelet_accuracy")


def main() -> None:
    """Print the tables and draw the plots."""
    parser = make_parser(__doc__)
    parser.add_argument(
        "--width", type=float, default=0.125, help="share of VGG-16's channels (%(default)s)"
    )
    parser.add_argument("--epochs", type=int, help="epochs of training (50, or 2 with --quick)")
    parser.add_argument("--batch", type=int, default=40, help="images a batch (%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="VGG-16's seed (%(default)s)")
    parser.add_argument("--no-vgg", action="store_true", help="leave out VGG-16, and so PyTorch")
    options = parser.parse_args()

    faces, labels = load_olivetti()
    accuracies = compare_classifiers(faces, labels, 2 if options.quick else 10)
    plot_bands(faces, labels, options)
    if not options.no_vgg:
        accuracies["VGG-16, scaled down"] = compare_vgg(faces, labels, options)
    plot_accuracies(accuracies, options)
    print(CREDITS["olivetti"])


if __name__ == "__main__":
    main()
