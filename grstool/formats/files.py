"""Random access to binary files, without mapping them into the address space."""

import os
from pathlib import Path
from typing import IO

from grstool.core.columns import Array
from grstool.core.errors import InputError


def file_size(path: Path) -> int:
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the name and the folder.")
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Genotypes are read out of order, so save them to a file.")
    return path.stat().st_size


def cut_off(path: Path, detail: object) -> InputError:
    return InputError(f"{path} is cut off or damaged: {detail}. Copy, download or write it again.")


def read_at(path: Path, start: int, size: int) -> bytes:
    """Up to ``size`` bytes."""
    with open(path, "rb", buffering=0) as file:
        return os.pread(file.fileno(), size, start)


def read_into(file: IO[bytes], start: int, out: Array) -> None:
    view = out.reshape(-1).data
    while len(view):
        count = os.preadv(file.fileno(), [view], start)
        if not count:
            raise cut_off(Path(file.name), f"it ends at byte {start:,}")
        view, start = view[count:], start + count


def beside(prefix: str, *endings: str) -> Path:
    """The first of a fileset's possible names that exists, else the first."""
    paths = [Path(prefix + ending) for ending in endings]
    return next((path for path in paths if path.exists()), paths[0])
