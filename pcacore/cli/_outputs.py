"""A command's files: checked before the work, and put in place together after it."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path


def default_folder(source: Path, ending: str) -> Path:
    """Name a folder after `source`: in the current folder, or beside a source that holds that."""
    source = Path(os.path.abspath(source))
    name = f"{source.name if source.is_dir() else source.stem}-{ending}"
    inside = Path.cwd().resolve().is_relative_to(source.resolve())
    return source.resolve().parent / name if inside else Path(name)


@contextmanager
def staged(
    folder: Path, names: Sequence[str], inputs: Sequence[Path], force: bool
) -> Iterator[Path]:
    """Give a draft folder, whose files `names` move to `folder` if the block ends well."""
    targets = [folder / name for name in names]
    _check(targets, inputs, force)
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    # Not tempfile, whose files on Windows stay private when they are moved.
    draft = folder / f".{os.urandom(8).hex()}.tmp"
    try:
        with _blaming(folder, draft):
            draft.mkdir(parents=True)
            yield draft
            _check(targets, inputs, force)  # another run may have finished meanwhile
            for target in targets:
                if target.exists():
                    shutil.copymode(target, draft / target.name)
            for target in targets:
                os.replace(draft / target.name, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        for path in made:
            with suppress(OSError):
                path.rmdir()  # only if it is empty


def _check(targets: Iterable[Path], inputs: Sequence[Path], force: bool) -> None:
    existing = [target for target in targets if os.path.lexists(target)]
    for target in filter(Path.exists, existing):
        if any(map(target.samefile, inputs)):
            raise ValueError(
                f"{target} is an input, and is never replaced; choose another --output"
            )
        if not target.is_file():
            raise ValueError(f"{target} exists and is not a file; choose another --output")
    if existing and not force:
        raise ValueError(f"{existing[0]} exists; pass --force to replace it, or another --output")


@contextmanager
def _blaming(folder: Path, draft: Path) -> Iterator[None]:
    """Report a failed write under the folder that the user knows, and leave failed reads alone."""
    try:
        yield
    except OSError as error:
        path = Path(error.filename or draft)
        if not (path.is_relative_to(draft) or draft.is_relative_to(path)):
            raise
        raise OSError(f"cannot write to {folder}: {error.strerror or error}") from error
