"""The files of a data set, whether in folders or in tar and zip archives. Archives are never unpacked."""

import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from kinelm.errors import KineLMError

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2")
MAX_BYTES = 2**31
_DAMAGE = (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
#: A file's place, and a function that gives its bytes. That must be called before the next file is taken.
Member = tuple[PurePosixPath, Callable[[], bytes]]


def data_set_name(source: Path) -> str:
    """A folder's name, or a file's without its suffixes."""
    name = source.resolve().name
    suffix = next((suffix for suffix in ARCHIVES if name.lower().endswith(suffix)), source.suffix)
    return name if source.is_dir() else name[: len(name) - len(suffix)]


def members(source: Path, suffixes: tuple[str, ...]) -> Iterator[Member]:
    """The files with some suffixes in a folder at any depth, in the archives there, or in one archive."""
    if not source.exists():
        raise KineLMError(f"{source}: no such file or folder.")
    for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
        if _wanted(path.name, suffixes) and not path.is_dir():
            place = PurePosixPath(path.as_posix())
            yield place, partial(_read, place, partial(io.FileIO, path), None)
        elif _wanted(path.name, ARCHIVES) and path.is_file():
            try:
                yield from _archived(path, suffixes)
            except _DAMAGE as error:
                raise KineLMError(f"{path}: the archive is damaged ({error}). Fetch it again.") from error


def _archived(path: Path, suffixes: tuple[str, ...]) -> Iterator[Member]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for info in zipped.infolist():
                if _wanted(info.filename, suffixes):
                    place = PurePosixPath(f"{path.as_posix()}/{info.filename}")
                    yield place, partial(_read, place, partial(zipped.open, info), info.file_size)
        return
    with tarfile.open(path, "r|*") as tar:
        for entry in tar:
            if entry.isfile() and _wanted(entry.name, suffixes):
                place = PurePosixPath(f"{path.as_posix()}/{entry.name}")
                yield place, partial(_read, place, partial(tar.extractfile, entry), entry.size)


def _wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    """Hidden files, such as those that macOS adds to archives, are not."""
    return name.lower().endswith(suffixes) and not PurePosixPath(name).name.startswith(".")


def _read(place: PurePosixPath, opener: Callable[[], IO[bytes] | None], size: int | None) -> bytes:
    try:
        if (Path(place).stat().st_size if size is None else size) > MAX_BYTES:
            raise KineLMError(f"{place}: files of up to {MAX_BYTES >> 30} GB are read. Split it.")
        file = opener()
        assert file is not None
        with file:
            return file.read()
    except _DAMAGE as error:
        raise KineLMError(f"{place}: cannot be read ({error}).") from error
