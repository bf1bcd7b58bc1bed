"""Face recognition by local Gabor features, PCA, ICA and an RBF network."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from pcacore._checks import as_real, check_choice, check_count, check_flag
from pcacore._ica.rotation import FUNCTIONS
from pcacore._machine import require_memory
from pcacore._model import Fitting
from pcacore._types import Array
from pcacore.faces._format import ImageFormat, training_set
from pcacore.faces._labels import accuracy
from pcacore.faces._local_gabor import LocalGabor
from pcacore.faces._rbf import RBFNetwork
from pcacore.faces._reduction import Reduction
from pcacore.image._gabor import GaborBank

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# Half an octave apart. On a face of 64×64 they start at 0.35 cycles a pixel.
_FREQUENCIES = tuple(22.4 * 2 ** (-step / 2) for step in range(6))
_BATCH_FEATURES = 2**23


@dataclass(frozen=True)
class GaborFit:
    format: ImageFormat
    gabor: LocalGabor
    reductions: tuple[Reduction, ...]
    network: RBFNetwork


class GaborFaces(Fitting[GaborFit]):
    """Recognise faces from blocks of Gabor responses, after Gao, He and Bai (2008).

    Each block of the face is reduced by its own PCA, and optionally unmixed by ICA. An
    `RBFNetwork` classifies the joined blocks. Filters and cells scale with the image, so the
    defaults suit any roughly aligned, upright crop. `GaborFaces.paper` gives the paper's recipe.

    Parameters
    ----------
    n_components : int or None, default None
        The most principal components to keep in a block. None keeps the rank.
    blocks : int or (int, int), default 3
        How many blocks there are down and across.
    frequencies : sequence of float, optional
        In cycles an image, whose side counts as √(height · width), and capped at 0.5 a pixel.
        The default is six half-octaves from 22.4 down.
    orientations : int, default 8
    response : {"magnitude", "rectified"}, default "magnitude"
        The magnitude of each even and odd pair, or the absolute value of both.
    power : {0.5, 1}, default 0.5
        Applied to the responses before they are averaged.
    cells : int, (int, int) or None, default 9
        Responses are averaged over cells whose side is the image's divided by this, rounded up.
        None keeps every pixel.
    cut_first : bool, default False
        Filter each block by itself, and not the whole face.
    log : bool, default True
        Take logarithms of the cells, relative to their mean, against changes of lighting.
    whiten : bool, default True
        Even out the variances of a block's scores, and scale the scores to unit length.
    ica : {"logcosh", "exp", "cube"} or None, default None
        FastICA's nonlinearity, to describe a block by its mixing coefficients. They are nearly
        a rotation of the scores, so they cost time and leave the answers much the same.
    mirror : bool, default True
        Also train on each face's mirror image.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    bank_ : GaborBank
        The filters, in cycles a pixel.
    network_ : RBFNetwork
        The classifier of what `transform` gives.
    image_shape_ : (int, int)
    score_threshold_ : float
        A face whose best `decision_function` is under this is probably a stranger's. It is a
        rule of thumb from the number of people, which must be at least 2.

    Examples
    --------
    >>> faces = np.random.default_rng(0).integers(0, 256, (2, 32, 32), np.uint8)
    >>> GaborFaces().fit(faces, ["ann", "bob"]).predict(faces // 2).tolist()
    ['ann', 'bob']
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        blocks: int | tuple[int, int] = 3,
        frequencies: Sequence[float] | None = None,
        orientations: int = 8,
        response: Literal["magnitude", "rectified"] = "magnitude",
        power: float = 0.5,
        cells: int | tuple[int, int] | None = 9,
        cut_first: bool = False,
        log: bool = True,
        whiten: bool = True,
        ica: str | None = None,
        mirror: bool = True,
    ) -> None:
        self.n_components = n_components
        self.blocks = blocks
        self.frequencies = frequencies
        self.orientations = orientations
        self.response = response
        self.power = power
        self.cells = cells
        self.cut_first = cut_first
        self.log = log
        self.whiten = whiten
        self.ica = ica
        self.mirror = mirror

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Make a model with the recipe of Gao, He and Bai.

        Each of 3×3 blocks is filtered by itself, at 2 to 64 cycles an image and four angles.
        Every pixel of the 48 absolute responses goes to PCA, and then to ICA.

        Parameters
        ----------
        **changes
            Parameters that are to differ. `n_components` and `cells` save the most time.

        Returns
        -------
        GaborFaces
        """
        model = cls(
            frequencies=(2, 4, 8, 16, 32, 64),
            orientations=4,
            response="rectified",
            power=1,
            cells=None,
            cut_first=True,
            log=False,
            whiten=False,
            ica="logcosh",
            mirror=False,
        )
        return model.set_params(**changes)

    def fit(self, images: ArrayLike, labels: ArrayLike) -> Self:
        """Learn each block's axes, and the network.

        Parameters
        ----------
        images : array-like of shape (n, h, w)
            At least two grey faces, of any real dtype.
        labels : array-like of shape (n,)
            Strings or integers.

        Returns
        -------
        self
        """
        self._check_options()
        stack, names, image_format = training_set(images, labels)
        gabor = self._local_gabor(image_format.shape)
        views = [stack, stack[:, :, ::-1]] if self.mirror else [stack]
        rows, width = len(views) * len(stack), gabor.count_features(image_format.shape)
        # The axes, and the features unless they are made a block at a time.
        held = min(self.n_components or rows, rows) + rows * (not self.cut_first)
        require_memory(
            4 * width * (held + 3 * rows / math.prod(gabor.blocks)),
            f"training on {width:,} features a face",
            "Use fewer cells.",
        )
        reductions, scores = [], []
        for parts in zip(*(self._describe(gabor, view) for view in views), strict=True):
            block = np.concatenate(parts)
            reductions.append(Reduction.fit(block, self.n_components, self.whiten, self.ica))
            scores.append(reductions[-1].apply(block))
        network = RBFNetwork().fit(np.hstack(scores), np.tile(names, len(views)))
        self._result = GaborFit(image_format, gabor, tuple(reductions), network)
        return self

    def _check_options(self) -> None:
        if self.n_components is not None:
            check_count(self.n_components, "n_components")
        check_count(self.orientations, "orientations")
        check_choice(self.response, "response", ("magnitude", "rectified"))
        if self.ica is not None and self.ica not in FUNCTIONS:
            raise ValueError(f"ica must be None or one of {FUNCTIONS}, not {self.ica!r}")
        for name in ("cut_first", "log", "whiten", "mirror"):
            check_flag(getattr(self, name), name)

    def _local_gabor(self, shape: tuple[int, int]) -> LocalGabor:
        height, width = shape
        blocks = _pair(self.blocks, "blocks")
        cells = shape if self.cells is None else _pair(self.cells, "cells")
        cell = -(-height // cells[0]), -(-width // cells[1])
        down, across = shape if self.cut_first else (-(-height // cell[0]), -(-width // cell[1]))
        if blocks[0] > down or blocks[1] > across:
            unit = "pixels" if self.cut_first else "cells"
            raise ValueError(
                f"{blocks[0]}×{blocks[1]} blocks do not fit in the {down}×{across} {unit} "
                f"of a face {height} high and {width} wide"
            )
        bank = GaborBank(_per_pixel(self.frequencies, shape), self.orientations)
        return LocalGabor(bank, self.response, self.power, cell, blocks, self.cut_first, self.log)

    def _describe(self, gabor: LocalGabor, stack: Array) -> Iterator[Array]:
        """The one step that learns nothing: experiments over many splits may cache it."""
        return gabor.describe(stack)

    @property
    def classes_(self) -> Array:
        return self._fit.network.classes_

    @property
    def bank_(self) -> GaborBank:
        return self._fit.gabor.bank

    @property
    def network_(self) -> RBFNetwork:
        return self._fit.network

    @property
    def image_shape_(self) -> tuple[int, int]:
        return self._fit.format.shape

    @property
    def score_threshold_(self) -> float:
        if (people := len(self.classes_)) < 2:
            raise ValueError(
                "a GaborFaces model of one person scores every image alike, so it cannot tell "
                "strangers; use Eigenfaces"
            )
        # Scores sum to about 1, so a stranger's best is higher among few people. Chosen on ORL.
        return max(float(people**-0.5) + 0.2, 0.35)

    def _by_batches(self, images: ArrayLike, finish: Callable[[Array], Array]) -> Any:
        """Apply `finish` to the features of a few images at a time, and join its results."""
        fit = self._fit
        stack, single = fit.format.probes(images)
        step = max(16, _BATCH_FEATURES // fit.gabor.count_features(fit.format.shape))
        results = [finish(np.empty((0, fit.network.n_features_in_), np.float32))]
        for start in range(0, len(stack), step):
            blocks = self._describe(fit.gabor, stack[start : start + step])
            scores = [r.apply(block) for r, block in zip(fit.reductions, blocks, strict=True)]
            results.append(finish(np.hstack(scores)))
        return results[1][0] if single else np.concatenate(results)

    def transform(self, images: ArrayLike) -> Array:
        """Describe faces by the features that the network sees.

        Parameters
        ----------
        images : array-like of shape (n, h, w) or (h, w)

        Returns
        -------
        ndarray of float32, of shape (n, n_features) or (n_features,)
        """
        features: Array = self._by_batches(images, lambda rows: rows)
        return features

    def decision_function(self, images: ArrayLike) -> Array:
        """Compute each person's output: near 1 for their own faces, and near 0 for others.

        Parameters
        ----------
        images : array-like of shape (n, h, w) or (h, w)

        Returns
        -------
        ndarray of float32, of shape (n, n_classes) or (n_classes,)
        """
        outputs: Array = self._by_batches(images, self.network_.decision_function)
        return outputs

    def predict(self, images: ArrayLike) -> Any:
        """Name the likeliest person, however unlike everyone the face is.

        Parameters
        ----------
        images : array-like of shape (n, h, w) or (h, w)
            Of the training images' size and range of values.

        Returns
        -------
        ndarray of shape (n,), or one label
        """
        names = self._by_batches(images, self.network_.predict)
        return names.item() if isinstance(names, np.generic) else names

    def score(self, images: ArrayLike, labels: ArrayLike) -> float:
        """Compute the share of faces that `predict` names correctly.

        Parameters
        ----------
        images : array-like of shape (n, h, w) or (h, w)
        labels : array-like of shape (n,), or one label

        Returns
        -------
        float
        """
        return accuracy(self.predict(images), labels)


def _pair(value: Any, name: str) -> tuple[int, int]:
    pair = tuple(value) if np.iterable(value) else (value, value)
    if len(pair) != 2:
        raise ValueError(f"{name} must be a count, or two counts (down, across), not {value!r}")
    return check_count(pair[0], name), check_count(pair[1], name)


def _per_pixel(frequencies: Sequence[float] | None, shape: tuple[int, int]) -> list[float]:
    cycles = as_real(_FREQUENCIES if frequencies is None else frequencies, "frequencies")
    if cycles.ndim != 1 or not cycles.size or not (np.isfinite(cycles) & (cycles >= 1)).all():
        raise ValueError(
            f"frequencies must be a sequence of cycles an image, each at least 1, not "
            f"{frequencies!r}. Multiply cycles a pixel by the image's side."
        )
    # On a small face several reach the cap, and one of those is enough.
    return list(dict.fromkeys(np.minimum(cycles / math.sqrt(math.prod(shape)), 0.5).tolist()))
