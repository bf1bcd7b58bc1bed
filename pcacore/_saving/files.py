"""`save` and `load`. They import the rest on first use, since it reaches every model."""

from os import PathLike
from typing import Any


def save(path: str | PathLike[str], model: object) -> None:
    """Write a fitted model or an index to one ``.npz`` file, with no pickle.

    Parameters
    ----------
    path : str or path-like
        Used as it is: no suffix is added. A file there is replaced only once the new one is whole.
    model : object
        Any fitted model of pcacore's, an `ExactIndex`, a `GaborBank`, or the result of
        `procrustes` or `generalized_procrustes`.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    TypeError
        For any other object, or a parameter or label that only a pickle could hold.
    """
    from pcacore._saving import archive, kinds

    if not isinstance(path, (str, PathLike)):
        raise TypeError(f"the path comes first, as in save(path, model), not {type(path).__name__}")
    archive.write(path, *kinds.encode(model))


def load(path: str | PathLike[str]) -> Any:
    """Read what `save` wrote, in this release or any earlier one. No code is run from the file.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    object
        A model of the class that was saved, which gives the same answers.

    Raises
    ------
    ValueError
        If the file is damaged, truncated, not pcacore's or from a newer release. It says which.
    """
    from pcacore._saving import archive, kinds

    kind, entries = archive.read(path)
    with archive.reporting_damage(path):
        return kinds.decode(kind, entries)
