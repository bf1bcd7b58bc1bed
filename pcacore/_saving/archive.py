"""Named entries in an uncompressed ``.npz``: a member for each array, and a header for the rest."""

import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.lib import format as npy

from pcacore._errors import TooLargeError
from pcacore._info import __version__
from pcacore._machine import require_memory
from pcacore._saving.values import from_json, to_json
from pcacore._types import Array, FilePath
from pcacore.io._atomic import replacing

Entries: TypeAlias = dict[str, Any]

VERSION = 1
_HEADER = "pcacore.npy"
# A zip file starts with this signature, and its first member's name is at this offset.
_SIGNATURE, _NAME_OFFSET = b"PK\x03\x04", 30
# Each piece is still in cache for its checksum, and Ctrl-C is heard between them.
_PIECE_BYTES = 2**18
# What zipfile, NumPy's header parser and json raise for bytes that they cannot follow.
_FAULTS = (
    zipfile.BadZipFile,
    EOFError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


def within(section: str, entries: Entries) -> Entries:
    return {f"{section}/{name}": value for name, value in entries.items()}


def _is_portable(dtype: np.dtype[Any]) -> bool:
    return (
        dtype.itemsize > 0 if dtype.kind in "SU" else dtype.kind in "biuf" and dtype.itemsize <= 8
    )


def write(path: FilePath, kind: str, entries: Entries) -> None:
    arrays = {name: value for name, value in entries.items() if isinstance(value, np.ndarray)}
    for name, array in arrays.items():
        if not _is_portable(array.dtype):
            raise TypeError(
                f"cannot save {name}: its dtype, {array.dtype}, is not the same on every platform. "
                "Convert the data to float64 first."
            )
    values = {name: to_json(value, name) for name, value in entries.items() if name not in arrays}
    header = {
        "version": VERSION,
        "writer": __version__,
        "kind": kind,
        "values": values,
        "arrays": list(arrays),
    }
    with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        _write_array(archive, _HEADER, np.array(json.dumps(header).encode()))
        for name, array in arrays.items():
            _write_array(archive, f"{name}.npy", array)


def _write_array(archive: zipfile.ZipFile, name: str, array: Array) -> None:
    array = array.astype(array.dtype.newbyteorder("<"), order="A", copy=False)
    with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
        for piece in _pieces(array):
            member.write(piece)


def _pieces(array: Array) -> Iterator[memoryview]:
    data = array.ravel("A").view(np.uint8).data
    return (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))


@contextmanager
def reporting_damage(path: FilePath) -> Iterator[None]:
    try:
        yield
    except TooLargeError:
        raise
    except _FAULTS as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def read(path: FilePath) -> tuple[str, Entries]:
    """Return the kind of model and its entries. Their checksums are right, but no more is known."""
    with Path(path).open("rb") as file, _open_archive(file, path) as archive:
        with reporting_damage(path):
            _check_extents(archive, os.fstat(file.fileno()).st_size)
            header = _read_header(archive)
        if header["version"] > VERSION:
            raise ValueError(
                f"{path} is from a newer pcacore ({header.get('writer')}): it has format version "
                f"{header['version']}, and this release reads up to {VERSION}. Upgrade pcacore."
            )
        with reporting_damage(path):
            return _read_entries(archive, header)


def _read_entries(archive: zipfile.ZipFile, header: dict[str, Any]) -> tuple[str, Entries]:
    match header:
        case {"kind": str(kind), "values": dict(values), "arrays": list(arrays)}:
            members = {name: f"{name}.npy" for name in arrays}
        case _:
            raise ValueError("its header lacks the kind, the values or the arrays")
    if odd := {_HEADER, *members.values()} ^ set(archive.namelist()):
        raise ValueError(f"its header and its directory disagree about {min(odd)}")
    require_memory(sum(info.compress_size for info in archive.infolist()), "loading this model")
    entries = {name: from_json(value) for name, value in values.items()}
    return kind, entries | {name: _read_array(archive, member) for name, member in members.items()}


def _open_archive(file: BinaryIO, path: FilePath) -> zipfile.ZipFile:
    """A zip file's directory is at its end, so only its start tells whose a broken one is."""
    start = file.read(_NAME_OFFSET + len(_HEADER))
    begins_as_ours = _SIGNATURE.startswith(start[: len(_SIGNATURE)]) and (
        _HEADER.encode().startswith(start[_NAME_OFFSET:])
    )
    try:
        archive = zipfile.ZipFile(file)
    except _FAULTS as error:
        if begins_as_ours:
            raise ValueError(f"{path} is truncated, or damaged at its end") from error
    else:
        if _HEADER in archive.namelist() or begins_as_ours:
            return archive
    raise ValueError(f"{path} is not a pcacore model: pcacore.save did not write it")


def _check_extents(archive: zipfile.ZipFile, size: int) -> None:
    """Make sure that no claim in the directory can cost more than the file's own size."""
    members = archive.infolist()
    if sum(info.compress_size for info in members) > size or not all(
        0 <= info.header_offset < size for info in members
    ):
        raise ValueError(f"its directory lists more than its {size:,} bytes can hold")


def _read_header(archive: zipfile.ZipFile) -> dict[str, Any]:
    if _HEADER not in archive.namelist():
        raise ValueError("its header is missing")
    header = json.loads(_read_array(archive, _HEADER).item())
    if not isinstance(header, dict) or type(header.get("version")) is not int:
        raise ValueError("its header has no format version")
    if header["version"] < 1:
        raise ValueError(f"there is no format version {header['version']}")
    return header


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    info = archive.getinfo(name)
    if info.compress_type != zipfile.ZIP_STORED or info.file_size != info.compress_size:
        raise ValueError(f"{name} is compressed, or has the wrong size")
    with archive.open(info) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is not in version 1.0 of NumPy's format")
        shape, by_column, dtype = npy.read_array_header_1_0(member)
        if not _is_portable(dtype):
            raise ValueError(f"{name} holds {dtype}")
        if math.prod(shape) * dtype.itemsize != info.file_size - member.tell():
            raise ValueError(f"{name} claims {shape} of {dtype} in {info.file_size:,} bytes")
        array = np.empty(shape, dtype, "F" if by_column else "C")
        for piece in _pieces(array):
            piece[:] = member.read(len(piece))  # the last read compares the checksum
    array = array.astype(dtype.newbyteorder("="), copy=False)
    _check_items(array, name)
    return array


def _check_items(array: Array, name: str) -> None:
    """Not every pattern of bits is a truth value or a character."""
    flat = array.ravel("A")
    if (array.dtype.kind == "b" and flat.view(np.uint8).max(initial=0) > 1) or (
        array.dtype.kind == "U" and flat.view(np.uint32).max(initial=0) > 0x10FFFF
    ):
        raise ValueError(f"{name} has a value that is no {array.dtype}")
