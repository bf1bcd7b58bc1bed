"""Time a Gabor bank against OpenCV's filter2D.

    python bench/gabor.py [--sizes other] [-k TEXT] [--json FILE] [--strict]

Every contestant returns the magnitude maps of four orientations at each frequency. OpenCV is
given ready-made kernels and works in the same precision as pcacore. The faces are by the Olivetti
Research Laboratory, Cambridge (Samaria and Harter, 1994).
"""

import math
import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.signal import fftconvolve

from data import Array, orl_faces, orl_label
from harness import Call, Case, Contest, Contestant, Verdict, main, make_parser
from pcacore.image import GaborBank

TARGET = 5
TOLERANCES = {"float64": 1e-10, "float32": 1e-4}
# 2 to 64 cycles in the height of a face, as in Gao, He and Bai (2008).
PAPER = tuple(min(2**octave / 112, 0.5) for octave in range(1, 7))
HALF_OCTAVES = tuple(0.35 / 2 ** (step / 2) for step in range(6))
FACES = (100, 112, 92)


@dataclass(frozen=True)
class Problem:
    shape: tuple[int, int, int]
    frequencies: tuple[float, ...]
    precision: str = "float64"

    @property
    def name(self) -> str:
        source = orl_label() if self.shape == FACES else "noise"
        return (
            f"Gabor, {4 * len(self.frequencies)} channels from f={min(self.frequencies):.3f}, "
            f"{source} {'x'.join(map(str, self.shape))}, {self.precision}"
        )

    def images(self) -> Array:
        if self.shape == FACES:
            return orl_faces()[: FACES[0]].reshape(FACES)
        return np.random.default_rng(0).integers(0, 256, self.shape, np.uint8)


SIZES = {
    "standard": [Problem(FACES, PAPER), Problem(FACES, PAPER, "float32")],
    "other": [
        Problem(FACES, HALF_OCTAVES),
        Problem((200, 64, 64), HALF_OCTAVES, "float32"),
        Problem((500, 28, 28), HALF_OCTAVES[:4]),
        Problem((10, 243, 320), PAPER),
        Problem((1, 768, 1024), HALF_OCTAVES),
        Problem((1, 768, 1024), PAPER, "float32"),
    ],
}


def kernels(bank: GaborBank) -> list[Array]:
    """Each channel's 2-D kernel, with the even part real and the odd part imaginary."""
    result = []
    for frequency, sigma in zip(bank.frequencies, bank.sigma, strict=True):
        radius = math.ceil(bank.reach * sigma)
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        envelope = np.exp(-(x**2 + y**2) / (2 * sigma**2)) / (2 * np.pi * sigma**2)
        for angle in bank.orientations:
            phase = 2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle))
            result.append(envelope * np.exp(1j * phase))
    return result


def opencv(images: Array, bank: GaborBank, precision: str) -> Call:
    import cv2

    pairs = [(k.real.astype(precision), k.imag.astype(precision)) for k in kernels(bank)]

    def call() -> Array:
        out = np.empty((len(images), len(pairs), *images.shape[1:]), precision)
        for image, maps in zip(images.astype(precision), out, strict=True):
            for pair, target in zip(pairs, maps, strict=True):
                even, odd = (
                    cv2.filter2D(image, -1, k, borderType=cv2.BORDER_REFLECT) for k in pair
                )
                cv2.magnitude(even, odd, target)
        return out

    return call


def contest(problem: Problem) -> Contest:
    images, bank = problem.images(), GaborBank(problem.frequencies)
    last = images[-1].astype(float)
    expected = np.abs(
        [fftconvolve(np.pad(last, len(k) // 2, "symmetric"), k, "valid") for k in kernels(bank)]
    )

    def check(maps: Array) -> Verdict:
        error = np.abs(maps[-1] - expected).max() / expected.max()
        return Verdict(float(error), TOLERANCES[problem.precision])

    return Contest(
        Contestant(
            "pcacore", lambda: partial(bank.transform, images, dtype=problem.precision), check
        ),
        [Contestant("OpenCV filter2D", partial(opencv, images, bank, problem.precision), check)],
    )


if __name__ == "__main__":
    parser = make_parser(__doc__, budget=1.0)
    parser.add_argument(
        "--sizes", choices=SIZES, default="standard", help="the set of rows (default: %(default)s)"
    )
    options = parser.parse_args()
    cases = [Case(p.name, partial(contest, p), TARGET) for p in SIZES[options.sizes]]
    sys.exit(main(cases, options))
