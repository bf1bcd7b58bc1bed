"""Eigenfaces (Turk and Pentland, 1991): PCA of the pixels, then the nearest enrolled face."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pcacore._checks import check_choice, check_count, is_real
from pcacore._model import Fitting
from pcacore._pca.model import PCA
from pcacore._types import Array
from pcacore.faces._chains import number_chains
from pcacore.faces._face_space import Recipe, State, as_rows
from pcacore.faces._format import training_set
from pcacore.faces._gallery import Gallery
from pcacore.faces._labels import accuracy, as_labels, join_labels
from pcacore.faces._thresholds import contrasts, face_distances

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_MATCHES = ("sample", "mean")


@dataclass(frozen=True, eq=False)
class Identification:
    """The result of `Eigenfaces.identify`: arrays of shape (n,), or scalars for one image.

    Attributes
    ----------
    status : {"known", "unknown", "not_a_face"}
    label : str, int or None
        Who it is, or None unless the status is ``"known"``.
    nearest : str or int
        The closest enrolled person, whatever the status.
    distance : float
        The Euclidean distance, within face space, to that person.
    face_distance : float
        The Euclidean distance from the image to face space.
    """

    status: Any
    label: Any
    nearest: Any
    distance: Any
    face_distance: Any


class Eigenfaces(Fitting[State]):
    """Recognise aligned grey faces by their principal components.

    The model keeps a copy of the enrolled images (or of their low bands), to calibrate its
    thresholds and to refit.

    Parameters
    ----------
    n_components : int, float, "auto" or None, default "auto"
        How many eigenfaces to keep: a count, a fraction of the variance, None for all, or
        ``"auto"`` for all up to 50.
    match : {"sample", "mean"}, default "sample"
        Match to the nearest enrolled image, or to the nearest of the people's means.
    wavelet : str or None, default None
        Replace every image with its low band under this wavelet, such as ``"sym6"``.
    level : int, default 2
        The level of that band.
    match_threshold : float or None, default None
        A face further than this from its match is ``"unknown"``. None calibrates it, so that
        about 1 in 20 images of strangers is named.
    face_threshold : float or None, default None
        An image further than this from face space is ``"not_a_face"``. None calibrates it, and
        also rejects images that a blank picture fits better than face space does.
        Changes to either threshold take effect at once, with no refit.

    Attributes
    ----------
    classes_ : ndarray of shape (n_people,)
        The labels of the enrolled people, sorted.
    eigenfaces_ : ndarray of shape (n_components_, h, w)
    mean_face_ : ndarray of shape (h, w)
        With a wavelet, both have the size of the low band.
    pca_ : PCA
    n_components_ : int
    match_threshold_, face_threshold_ : float
        The thresholds in force.

    Examples
    --------
    >>> faces = np.random.default_rng(0).integers(0, 256, (3, 8, 6))
    >>> Eigenfaces().fit(faces, ["ann", "bo", "cy"]).predict(faces[1:]).tolist()
    ['bo', 'cy']
    """

    def __init__(
        self,
        n_components: int | float | str | None = "auto",
        *,
        match: str = "sample",
        wavelet: str | None = None,
        level: int = 2,
        match_threshold: float | None = None,
        face_threshold: float | None = None,
    ) -> None:
        self.n_components = n_components
        self.match = match
        self.wavelet = wavelet
        self.level = level
        self.match_threshold = match_threshold
        self.face_threshold = face_threshold

    def fit(self, images: ArrayLike, labels: ArrayLike) -> Self:
        """Find the eigenfaces, and enrol the people shown in place of any earlier ones.

        Parameters
        ----------
        images : array-like of shape (n, h, w)
            At least two grey images, of any real dtype.
        labels : array-like of shape (n,)
            Any strings or integers.

        Returns
        -------
        self
        """
        check_choice(self.match, "match", _MATCHES)
        if isinstance(self.n_components, str) and self.n_components != "auto":
            raise ValueError(
                "n_components must be a count, a fraction, None or 'auto', "
                f"not {self.n_components!r}"
            )
        _threshold(self.match_threshold, "match_threshold")
        _threshold(self.face_threshold, "face_threshold")
        stack, names, image_format = training_set(images, labels, copied=self.wavelet is None)
        by_mean = self.match == "mean"
        recipe = Recipe(image_format, self.n_components, by_mean, self.wavelet, self.level)
        self._result = State.fitted(recipe.own_features(stack), names, recipe)
        return self

    @property
    def classes_(self) -> Array:
        return self._fit.gallery.classes.copy()

    @property
    def pca_(self) -> PCA:
        return self._fit.space.pca

    @property
    def n_components_(self) -> int:
        return self.pca_.n_components_

    @property
    def eigenfaces_(self) -> Array:
        return self.pca_.components_.reshape(-1, *self._fit.space.features.shape[1:])

    @property
    def mean_face_(self) -> Array:
        return self.pca_.mean_.reshape(self._fit.space.features.shape[1:])

    @property
    def match_threshold_(self) -> float:
        return self._match_limit(self._fit)

    @property
    def face_threshold_(self) -> float:
        space, given = self._fit.space, _threshold(self.face_threshold, "face_threshold")
        return space.thresholds.face if given is None else given

    def _match_limit(self, state: State) -> float:
        given = _threshold(self.match_threshold, "match_threshold")
        return state.space.thresholds.match if given is None else given

    def _face_limits(self, state: State, rows: Array) -> float | Array:
        if (given := _threshold(self.face_threshold, "face_threshold")) is not None:
            return given
        # Smooth pictures, such as a wall, lie nearer to face space than most faces do.
        found = state.space.thresholds
        limits: Array = np.minimum(found.face, found.face_per_contrast * contrasts(rows))
        return limits

    def transform(self, images: ArrayLike) -> Array:
        """Project images onto the eigenfaces.

        Parameters
        ----------
        images : array-like of shape (n, h, w) or (h, w)

        Returns
        -------
        ndarray of shape (n, n_components_) or (n_components_,)
        """
        _, scores, single = self._fit.probes(images)
        return scores.reshape(-1) if single else scores

    def predict(self, images: ArrayLike) -> Any:
        """Name the nearest enrolled person, however far. `identify` can decline to.

        Parameters
        ----------
        images : array-like of shape (n, h, w) or (h, w)

        Returns
        -------
        ndarray of shape (n,), or one label
        """
        state = self._fit
        _, scores, single = state.probes(images)
        names = state.gallery.nearest(scores)[0]
        return names.item() if single else names

    def score(self, images: ArrayLike, labels: ArrayLike) -> float:
        """Return the share of images that `predict` names rightly.

        Parameters
        ----------
        images : array-like of shape (n, h, w) or (h, w)
        labels : array-like of shape (n,), or one label

        Returns
        -------
        float
        """
        return accuracy(self.predict(images), labels)

    def identify(self, images: ArrayLike) -> Identification:
        """Tell enrolled people from strangers, and faces from other pictures.

        Parameters
        ----------
        images : array-like of shape (n, h, w) or (h, w)

        Returns
        -------
        Identification
        """
        state = self._fit
        rows, scores, single = state.probes(images)
        found = self._identify(state, rows, scores)
        return Identification(*(part.item() for part in vars(found).values())) if single else found

    def _identify(self, state: State, rows: Array, scores: Array) -> Identification:
        nearest, distance = state.gallery.nearest(scores)
        face_distance = face_distances(state.space.pca, rows)
        status = np.where(distance <= self._match_limit(state), "known", "unknown")
        status = np.where(face_distance <= self._face_limits(state, rows), status, "not_a_face")
        label = nearest.astype(object)
        label[status != "known"] = None
        return Identification(status, label, nearest, distance, face_distance)

    def enroll(self, images: ArrayLike, labels: ArrayLike, *, refit: bool = False) -> Self:
        """Add images, of new people or of enrolled ones.

        Parameters
        ----------
        images : array-like of shape (n, h, w) or (h, w)
        labels : array-like of shape (n,), or one label for them all
        refit : bool, default False
            Find the eigenfaces and the thresholds anew, from every image so far. Otherwise
            both stay as they are.

        Returns
        -------
        self
        """
        state = self._fit
        stack, _ = state.recipe.format.probes(images)
        if isinstance(labels, (str, bytes)) or not np.iterable(labels):
            added = as_labels(labels, 1).repeat(len(stack))
        else:
            added = as_labels(labels, len(stack))
        names = join_labels(state.gallery.labels, added) if len(added) else state.gallery.labels
        features = state.recipe.own_features(stack)
        enrolled = (*state.enrolled, features)
        if refit:
            everyone = np.concatenate([state.space.features, *enrolled])
            self._result = State.fitted(everyone, names, state.recipe)
        else:
            scores = [state.gallery.scores, state.space.pca.transform(as_rows(features))]
            gallery = Gallery(np.concatenate(scores), names, state.recipe.by_mean)
            self._result = state._replace(gallery=gallery, enrolled=enrolled)
        return self

    def group_unknown(self, images: ArrayLike, min_size: int = 2) -> Array:
        """Find strangers who keep appearing. The model is not changed: `enroll` each group.

        Two ``"unknown"`` faces are in one group if a chain of such faces joins them, each close
        enough to match the next.

        Parameters
        ----------
        images : array-like of shape (n, h, w)
        min_size : int, default 2
            The fewest images that make a group.

        Returns
        -------
        ndarray of int64, of shape (n,)
            Each image's group, counted from 0 in order of first appearance, or -1 if it is
            known, not a face, or in too small a group.
        """
        check_count(min_size, "min_size")
        state = self._fit
        rows, scores, _ = state.probes(images)
        unknown = self._identify(state, rows, scores).status == "unknown"
        groups = np.full(len(rows), -1, np.int64)
        if unknown.any():
            groups[unknown] = number_chains(scores[unknown], self._match_limit(state), min_size)
        return groups


def _threshold(value: object, name: str) -> float | None:
    if value is None:
        return None
    if not is_real(value):
        raise TypeError(f"{name} must be a distance or None, not {value!r}")
    if not float(value) >= 0:
        raise ValueError(f"{name} must be at least 0, not {value}")
    return float(value)
