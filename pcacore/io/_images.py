"""Reading many images: a folder into one labelled array, or files one at a time."""

import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pcacore._machine import require_memory
from pcacore._types import Array
from pcacore.io._folders import visible_entries
from pcacore.io._pillow import read_pixels


@dataclass(frozen=True, eq=False, repr=False)
class Images:
    """The images that `read_images` found, in natural order.

    Attributes
    ----------
    images : ndarray of shape (n, h, w) or (n, h, w, 3)
        uint8, or uint16 if any file has 16 bits. 32-bit files keep their int32 or float32.
    labels : ndarray of str, shape (n,), or None
    paths : tuple of Path
        The file that each image came from.
    skipped : tuple of Path
        The files that are not images, other than hidden ones.
    """

    images: Array
    labels: Array | None
    paths: tuple[Path, ...]
    skipped: tuple[Path, ...]

    def __repr__(self) -> str:
        kind = "colour" if self.images.ndim == 4 else "grey"
        labels = "no" if self.labels is None else len(set(self.labels))
        return f"<Images: {len(self.paths)} {kind}, {_size(self.images[0])}, {labels} labels>"


def read_images(
    folder: str | os.PathLike[str],
    labels: str | re.Pattern[str] | None = "auto",
    *,
    color: bool | None = None,
    progress: Callable[[list[Path]], Iterable[Path]] = iter,
) -> Images:
    """Read every image in a folder and its subfolders. This needs ``pcacore[images]``.

    Images are known by their contents, whatever their extension. They are turned upright by their
    EXIF tag, palettes are looked up, and transparent parts are laid over white.

    Parameters
    ----------
    folder : path
    labels : "auto", "folder", regular expression or None, default "auto"
        "folder" labels an image with the subfolder of `folder` that it is under. A regular
        expression is searched for in the file's name, and its group, or else the whole match, is
        the label: ``r"subject[0-9]+"``. "auto" is "folder" if any image is in a subfolder, and
        otherwise None, for no labels. It refuses a folder whose labels could be a level deeper.
    color : bool, optional
        True for RGB and False for grey. By default, RGB if any file is in colour.
    progress : callable, optional
        Wraps the list of files while they are read, as ``tqdm.tqdm`` does to show a bar.

    Returns
    -------
    Images

    Raises
    ------
    ValueError
        If there are no images, or one is damaged, differs in size or cannot be given a label.
    """
    _check_color(color)
    if not isinstance(folder, (str, os.PathLike)):
        raise TypeError(
            f"folder must be a path, not {type(folder).__name__}; iter_images reads a list of files"
        )
    root, rule = Path(folder), _label_rule(labels)
    files, found = list(_files_under(root)), dict[Path, Array]()
    for path in progress(files):
        if (pixels := read_pixels(path, color)) is not None:
            if not found:
                # Each image is held twice while the stack is made.
                require_memory(2 * len(files) * pixels.nbytes, f"reading {root}")
            found[path] = pixels
    if not found:
        raise ValueError(f"{root} has no images among its {len(files)} files")
    if rule == "auto":
        rule = _automatic_rule(root, found)
    names = None if rule is None else np.array([_label(path, root, rule) for path in found])
    skipped = tuple(path for path in files if path not in found)
    return Images(_stack(found), names, tuple(found), skipped)


def iter_images(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    color: bool | None = None,
    progress: Callable[[list[Path]], Iterable[Path]] = iter,
) -> Iterator[tuple[Path, Array]]:
    """Read image files one at a time, of any sizes. This needs ``pcacore[images]``.

    Each is decoded as by `read_images`, and keeps its own depth.

    Parameters
    ----------
    paths : path or iterable of paths
        Files and folders, in the order to read them. A folder gives the images in it and in its
        subfolders, in natural order.
    color : bool, optional
        True for RGB and False for grey. By default, as each file is.
    progress : callable, optional
        Wraps the list of files while they are read, as ``tqdm.tqdm`` does to show a bar.

    Yields
    ------
    path : Path
    image : ndarray of shape (h, w) or (h, w, 3)

    Raises
    ------
    ValueError
        If an image is damaged or a listed file is not one, or at the end if a folder had none.
    """
    _check_color(color)
    sources = list(map(Path, [paths] if isinstance(paths, (str, os.PathLike)) else paths))
    listed = {source for source in sources if not stat.S_ISDIR(source.stat().st_mode)}
    files = [file for s in sources for file in ([s] if s in listed else _files_under(s))]
    fruitful = set(listed)
    for path in progress(files):
        if (pixels := read_pixels(path, color)) is not None:
            fruitful.update(path.parents)
            yield path, pixels
        elif path in listed:
            raise ValueError(f"{path} is not an image")
    for source in sources:
        if source not in fruitful:
            raise ValueError(f"{source} has no images")


def _check_color(color: object) -> None:
    if color is not None and not isinstance(color, (bool, np.bool_)):
        raise TypeError(f"color must be True, False or None, not {color!r}")


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return  # a link back to a folder that is being read
    for entry in visible_entries(folder):
        yield from _files_under(entry, (*above, real)) if entry.is_dir() else [entry]


def _label_rule(labels: object) -> str | re.Pattern[str] | None:
    if labels is not None and not isinstance(labels, (str, re.Pattern)):
        raise TypeError(f"labels must be 'auto', 'folder', a pattern or None, not {labels!r}")
    if labels is None or labels in ("auto", "folder"):
        return labels
    try:
        pattern = re.compile(labels)
    except re.error as error:
        raise ValueError(f"labels={labels!r} is not a regular expression: {error}") from None
    if pattern.groups > 1:
        raise ValueError(f"labels={labels!r} has several groups; write all but one as (?:...)")
    return pattern


def _automatic_rule(root: Path, paths: Iterable[Path]) -> str | None:
    places = list(dict.fromkeys(path.parent.relative_to(root).parts[:2] for path in paths))
    if places == [()]:
        return None
    # An unpacked archive often wraps the folder of people in another, and all would get its name.
    if all(len(place) == 2 for place in places) and len({p[0] for p in places}) < len(places):
        outer, inner = places[0]
        raise ValueError(
            f"the images in {root} are two folders down, so a label could be {outer!r} or "
            f"{inner!r}; pass labels='folder' for the first, or read {root / outer} for the second"
        )
    return "folder"


def _label(path: Path, root: Path, rule: str | re.Pattern[str]) -> str:
    if isinstance(rule, re.Pattern):
        match = rule.search(path.name)
        if not match or not match[rule.groups]:
            raise ValueError(f"{path} has no label: {rule.pattern!r} finds none in its name")
        return match[rule.groups]
    if path.parent == root:
        raise ValueError(
            f"{path} has no label, as it is in no subfolder; move it, or pass as labels "
            "a pattern for the file names, or None"
        )
    return path.relative_to(root).parts[0]


def _size(pixels: Array) -> str:
    return f"{pixels.shape[0]} high and {pixels.shape[1]} wide"


def _depth(pixels: Array) -> str:
    return "of 8 or 16 bits" if pixels.dtype.kind == "u" else f"of type {pixels.dtype}"


def _stack(found: dict[Path, Array]) -> Array:
    for describe in (_size, _depth):
        kinds = {path: describe(pixels) for path, pixels in found.items()}
        usual, count = Counter(kinds.values()).most_common(1)[0]
        for path, kind in kinds.items():
            if kind != usual:
                raise ValueError(f"{path} is {kind}, but {count} of {len(found)} are {usual}")
    shape = max((pixels.shape for pixels in found.values()), key=len)
    dtype = np.result_type(*{pixels.dtype for pixels in found.values()})
    stack = np.empty((len(found), *shape), dtype)
    for image, pixels in zip(stack, found.values(), strict=True):
        image[...] = pixels if pixels.ndim == image.ndim else pixels[..., None]
        if pixels.dtype != dtype:
            image *= 257  # takes 8-bit white to 16-bit white
    return stack
