"""Writes that either finish or leave what was there."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

#: What the system says when a disk, a quota or a limit on file size is used up.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_OLD = ".replaced"
_unfinished: set[str] = set()


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target`, a file or a folder, when the block ends well."""
    with _scratch(target.parent, target) as scratch:
        yield scratch / target.name
        _replace(scratch / target.name, target)


@contextmanager
def staged_files(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose entries move into `folder` once all are written. Its other files stay."""
    with _scratch(folder, folder) as scratch:
        yield scratch
        written = list(scratch.iterdir())
        try:
            for entry in written:
                _replace(entry, folder / entry.name)
        except KeyboardInterrupt:
            # To stop here would leave some files of the new result and some of the old.
            for entry in filter(Path.exists, written):
                _replace(entry, folder / entry.name)
            raise


def copy_folder(source: Path, target: Path, without: str = "") -> None:
    """Copy a folder's content into another, all of it or none. Hidden entries and `without` stay behind."""
    paths = [path.relative_to(source) for path in _visible_files(source) if path != source / without]
    with staged_files(target) as scratch:
        for path in paths:
            (scratch / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / path, scratch / path)


def append(path: Path, text: str) -> None:
    """Add all of a text to a file, or none of it."""
    size = path.stat().st_size
    try:
        with naming(path), path.open("a", encoding="utf-8", newline="") as file:
            file.write(text)
    except BaseException:
        os.truncate(path, size)
        raise


@contextmanager
def naming(target: Path) -> Iterator[None]:
    """Report a full disk as an OSError about `target`, whatever the library that writes has made of it."""
    try:
        yield
    except Exception as error:
        for cause in causes(error):
            for code in NO_ROOM:
                # safetensors and shutil.copytree keep only the system's words.
                words = (f"(os error {code})", f"[Errno {code}]")
                if any(word in str(cause) for word in words):
                    raise OSError(code, os.strerror(code), str(target)) from error
        raise


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error, and then each earlier one that led to it."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def discard_unfinished() -> None:
    """Remove what is being written, in a process that is about to end without unwinding."""
    for folder in list(_unfinished):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _scratch(folder: Path, target: Path) -> Iterator[Path]:
    with naming(target):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            _unfinished.add(scratch)
            try:
                yield Path(scratch)
            finally:
                _unfinished.remove(scratch)


def _replace(fresh: Path, target: Path) -> None:
    old = fresh.with_name(fresh.name + _OLD)
    try:
        if target.is_dir() and fresh.is_dir():
            target.rename(old)
        os.replace(fresh, target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)


def _visible_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("[!.]*")):
        yield from _visible_files(path) if path.is_dir() else [path]
