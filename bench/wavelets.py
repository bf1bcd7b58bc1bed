"""Time the wavelet low band against PyWavelets.

    python bench/wavelets.py [--sizes other] [-k TEXT] [--json FILE] [--strict]

PyWavelets runs three ways, and the fastest counts: `wavedec2` on the whole stack, `wavedec2` image
by image, and `dwt` along each axis in turn, which drops each detail band as soon as it can.
"""

import sys
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pywt

from data import orl_faces, orl_label
from harness import Case, Contest, Contestant, Verdict, main, make_parser
from pcacore.image import wavelet_lowpass

TARGET = 10
# The largest error in any value, as a share of the largest value.
TOLERANCES = {"float64": 1e-12, "float32": 1e-5}


@dataclass(frozen=True)
class Problem:
    """One row: the ORL faces if there is no shape, and otherwise noise."""

    wavelet: str
    level: int
    shape: tuple[int, int, int] | None = None
    dtype: str = "uint8"
    mode: str = "symmetric"

    @property
    def name(self) -> str:
        """The row's name in the report."""
        images = f"{'x'.join(map(str, self.shape))} {self.dtype}" if self.shape else orl_label()
        mode = "" if self.mode == "symmetric" else f", {self.mode}"
        return f"{images}, {self.wavelet} level {self.level}{mode}"

    def make(self) -> np.ndarray:
        """Return the stack of images."""
        if self.shape is None:
            return orl_faces().reshape(-1, 112, 92)
        return np.random.default_rng(0).integers(256, size=self.shape).astype(self.dtype)


SIZES = {
    "standard": [Problem("sym6", 2), Problem("haar", 1)],
    "other": [
        Problem("db5", 3, (400, 64, 64)),
        Problem("haar", 1, (3000, 28, 28)),
        Problem("sym6", 2, (3000, 28, 28)),
        Problem("sym6", 2, (30, 243, 321), "float32"),
        Problem("haar", 1, (100, 192, 168), "float64"),
        Problem("bior4.4", 3, (8, 480, 640), "uint16", "periodization"),
        Problem("db20", 1, (100, 101, 99), "float64", "smooth"),
        Problem("sym6", 2, (1, 1500, 2000)),
    ],
}


def whole_stack(images: np.ndarray, problem: Problem) -> np.ndarray:
    """The call that PyWavelets documents."""
    return pywt.wavedec2(images, problem.wavelet, problem.mode, problem.level)[0]


def image_by_image(images: np.ndarray, problem: Problem) -> np.ndarray:
    """The same, with each image's bands in cache."""
    return np.stack([whole_stack(image, problem) for image in images])


def axis_by_axis(images: np.ndarray, problem: Problem) -> np.ndarray:
    """Filter only the low half again, starting along the contiguous axis."""
    for axis in (-1, -2) * problem.level:
        images = pywt.dwt(images, problem.wavelet, problem.mode, axis)[0]
    return images


def wavelet_contest(problem: Problem) -> Contest:
    """Make a row's images and bind the contestants to them."""
    images = problem.make()
    expected = whole_stack(images, problem)

    def check(bands: np.ndarray) -> Verdict:
        error = np.abs(bands - expected).max() / np.abs(expected).max()
        return Verdict(float(error), TOLERANCES[expected.dtype.name])

    ours = partial(wavelet_lowpass, images, problem.wavelet, problem.level, problem.mode)
    peers = {
        "PyWavelets": whole_stack,
        "PyWavelets by image": image_by_image,
        "PyWavelets by axis": axis_by_axis,
    }
    return Contest(
        Contestant("pcacore", lambda: ours, check),
        [
            Contestant(name, partial(partial, way, images, problem), check)
            for name, way in peers.items()
        ],
    )


if __name__ == "__main__":
    # PyWavelets warns when every value of a band feels the borders, as small images' do.
    warnings.filterwarnings("ignore", "Level value")
    parser = make_parser(__doc__, budget=0.4)
    parser.add_argument(
        "--sizes", choices=SIZES, default="standard", help="the set of rows (default: %(default)s)"
    )
    options = parser.parse_args()
    cases = [
        Case(problem.name, partial(wavelet_contest, problem), TARGET)
        for problem in SIZES[options.sizes]
    ]
    sys.exit(main(cases, options))
