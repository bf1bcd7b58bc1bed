"""ICA, image features and faces."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import gabor as gabor_bench
import ica as ica_bench
import wavelets
from data import Array, generated_matrix
from harness import Call, Contest, Contestant, Verdict
from pca_checks import check_array, peer_tolerance
from pcacore.faces import Eigenfaces
from pcacore.image import ColorKLT

from .draw import LAYOUTS, Draw, laid_out, stored_as
from .pca import Drawn

PIXELS = ("uint8", "uint8", "uint16", "float32", "float64")


def ica(draw: Draw) -> Drawn:
    """Separating heavy-tailed sources."""
    count = draw.size(2, 40)
    n = draw.size(1500 * count, 3e6 / count)
    choices = (
        ["float64", "float32"],
        ["logcosh"] * 2 + ["exp", "cube"],
        ["parallel"] * 2 + ["deflation"],
    )
    row = n, count, *map(draw.one_of, choices)
    return "FastICA, {}×{} {}, {}, {}".format(*row), partial(ica_bench.contest, *row)


def _stack_shape(draw: Draw, most_pixels: float) -> tuple[int, int, int]:
    side = draw.size(12, most_pixels**0.5 / 2)
    height, width = side, draw.size(side * 0.7, side * 1.4)
    return draw.size(1, most_pixels / (height * width)), height, width


@dataclass(frozen=True)
class _Wavelets(wavelets.Problem):
    layout: str = "C"

    def make(self) -> Array:
        return laid_out(super().make(), self.layout)


def wavelet(draw: Draw) -> Drawn:
    """A low band."""
    problem = _Wavelets(
        draw.one_of(["haar", "db2", "sym6", "coif3", "bior4.4", "db20"]),
        draw.size(1, 4),
        _stack_shape(draw, 4e6),
        draw.one_of(PIXELS),
        draw.one_of(["symmetric", "symmetric", "periodization", "zero", "reflect"]),
        draw.one_of(LAYOUTS),
    )
    return f"wavelet {problem.name}, {problem.layout}", partial(wavelets.wavelet_contest, problem)


def gabor(draw: Draw) -> Drawn:
    """A bank's magnitudes."""
    frequencies = tuple(draw.size(20, 500) / 1000 for _ in range(draw.size(1, 4)))
    precision = draw.one_of(["float64", "float32"])
    problem = gabor_bench.Problem(_stack_shape(draw, 3e5), frequencies, precision)
    return problem.name, partial(gabor_bench.contest, problem)


def colour(draw: Draw) -> Drawn:
    """The KLT of a colour image or a cube, fitted and applied."""
    bands = draw.one_of([3, 3, draw.size(4, 200)])
    shape = (*_stack_shape(draw, 2e7 / bands)[1:], bands)
    k, dtype, layout = draw.size(1, bands), draw.one_of(PIXELS), draw.one_of(LAYOUTS)

    def contest() -> Contest:
        values = generated_matrix(shape[0] * shape[1], bands, "float64")
        image = laid_out(stored_as(values, dtype).reshape(shape), layout)

        def by_hand(given: Array) -> Array:
            pixels = given.reshape(-1, bands)
            centred = pixels - pixels.mean(axis=0)
            return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :k].copy()

        def check(channels: Array) -> Verdict:
            spreads = channels.reshape(-1, k).std(axis=0, dtype=float)
            return check_array(expected, peer_tolerance(image), spreads)

        expected = by_hand(image.astype(float)).std(axis=0)
        return Contest(
            Contestant("pcacore", lambda: partial(ColorKLT(k).fit_transform, image), check),
            [Contestant("NumPy", lambda: partial(by_hand, image), check)],
        )

    return f"ColorKLT {'x'.join(map(str, shape))} {dtype} {layout}, k={k}", contest


def faces(draw: Draw) -> Drawn:
    """Training Eigenfaces, or naming probes, against OpenCV and NumPy."""
    people, side = draw.size(3, 150), draw.size(16, 120)
    k, probes = draw.size(2, 4 * people - 1), draw.one_of([0, draw.size(1, people)])
    k = min(k, side * side // 2)

    def contest() -> Contest:
        pixels = stored_as(generated_matrix(5 * people, side * side, "float64"), "uint8")
        images = pixels.reshape(-1, side, side)
        gallery, asked, labels = images[people:], images[: probes or 1], np.arange(4 * people) // 4

        def ours() -> Any:
            return Eigenfaces(k).fit(gallery, labels).predict

        def opencv() -> Any:
            import cv2

            model = cv2.face.EigenFaceRecognizer_create(k)
            model.train(list(gallery), labels.astype(np.int32))
            return lambda stack: np.array([model.predict(image)[0] for image in stack])

        def by_hand() -> Any:
            centred = pixels[people:] - (mean := pixels[people:].mean(axis=0))
            squares, vectors = np.linalg.eigh(centred @ centred.T)
            roots = np.sqrt(squares[-k:])
            axes, scores = centred.T @ (vectors[:, -k:] / roots), vectors[:, -k:] * roots
            halves = np.square(scores).sum(axis=1) / 2
            return lambda stack: labels[
                (halves - (stack.reshape(len(stack), -1) - mean) @ axes @ scores.T).argmin(axis=1)
            ]

        expected = by_hand()(asked)

        def prepare(train: Any) -> Call:
            return partial(train(), asked) if probes else train

        def check(answer: Any) -> Verdict:
            return Verdict(float(np.mean((answer if probes else answer(asked)) != expected)), 0.0)

        ways = {"pcacore": ours, "NumPy": by_hand, "OpenCV": opencv}
        first, *peers = (Contestant(name, partial(prepare, ways[name]), check) for name in ways)
        return Contest(first, peers if people <= 60 else peers[:1])  # OpenCV trains for minutes

    work = f"predict {probes}" if probes else "fit"
    return f"Eigenfaces {work}, {4 * people} faces of {side}x{side}, k={k}", contest
