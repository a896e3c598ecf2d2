"""Writes that either finish or leave what was there."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target`, a file or a folder, when the block ends well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
        fresh, old = Path(scratch, target.name), Path(scratch, f"{target.name}.old")
        yield fresh
        try:
            if target.is_dir() and fresh.is_dir():
                target.rename(old)
            os.replace(fresh, target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


@contextmanager
def staged_files(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once all are written. Its other files stay."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        yield Path(scratch)
        for file in Path(scratch).iterdir():
            shutil.move(file, folder / file.name)
