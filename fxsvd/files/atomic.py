"""Writing a file so that it is either complete or untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fxsvd.files.source import FilePath


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """A stream whose contents replace `path` once they are all on the disk."""
    given = Path(path)
    try:
        # A pipe or a device must be written through, not replaced.
        special = given.exists() and not given.is_file()
        with given.open("wb") if special else _replacing(Path(os.path.realpath(given))) as stream:
            yield stream
    except OSError as error:
        # The caller's name for the file, not the temporary one. The errno picks the subclass.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".fxsvd-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
