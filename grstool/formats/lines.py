"""Runs of whole lines from a large plain or gzip file; bgzf.py does the same for bgzip."""

import gzip
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np

from grstool.core import limits
from grstool.core.columns import Array
from grstool.core.types import Shard
from grstool.formats.files import cut_off, file_size
from grstool.kernels.vcf_text import PADDING


@dataclass(frozen=True)
class Chunk:
    """Whole lines in ``text[start:stop]``, followed by a newline and PADDING spare bytes."""

    text: Array
    start: int
    stop: int
    piece_starts: Array  # where in the text each piece of the file begins,
    piece_places: Array  # and its place in the file
    done: float

    def places(self, offsets: Array) -> Array:
        piece = np.searchsorted(self.piece_starts, offsets, "right") - 1
        return self.piece_places[piece] + offsets - self.piece_starts[piece]


def padded(text: Array, size: int) -> Array:
    text[size : size + 1 + PADDING] = ord("\n")
    return text


def room_for(size: int) -> Array:
    return np.empty(size + 1 + PADDING, np.uint8)


class Lines(Protocol):
    """A chunk holds the lines whose preceding newline lies in its span, so chunks need no index."""

    def chunks(self, shard: Shard, size: int) -> Iterator[Callable[[], Chunk]]:
        """Loaders of the shard's lines, about ``size`` bytes at a time."""

    def between(self, first: int, last: int) -> Chunk:
        """The lines from the one that starts at ``first`` to the one that starts at ``last``."""

    def distance(self, places: Array) -> Array:
        """Roughly how many bytes of text lie between each place and the next."""


@contextmanager
def gzip_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise cut_off(path, f"gzip says {str(error).lower()}") from None


def read_line(file: Any, path: Path) -> bytes:
    line = file.readline(limits.VCF_LINE_BYTES + 1)
    limits.check(path, "bytes in one line", len(line), limits.VCF_LINE_BYTES)
    return line


def _read_on(file: Any, path: Path, size: int, done: Callable[[], float]) -> Chunk:
    """``size`` bytes from a line's start, and the rest of the line that they reach."""
    place, text = file.tell(), room_for(size + size // 8)
    count = file.readinto(text[:size].data)
    rest = np.frombuffer(read_line(file, path), np.uint8)
    if len(rest) > size // 8:
        text = np.concatenate([text[:count], room_for(len(rest))])
    stop = count + len(rest)
    text[count:stop] = rest
    return Chunk(padded(text, stop), 0, stop, np.zeros(1, np.int64), np.array([place]), done())


class PlainLines:
    def __init__(self, path: Path) -> None:
        self.path, self._size = path, file_size(path)

    def chunks(self, shard: Shard, size: int) -> Iterator[Callable[[], Chunk]]:
        start, stop = shard.share(self._size)
        for at in range(start, stop, size):
            end = min(at + size, stop)
            yield partial(self._span, at, end, (end - start) / (stop - start))

    def _span(self, start: int, stop: int, done: float) -> Chunk:
        with open(self.path, "rb") as file:
            file.seek(start)
            if start:
                read_line(file, self.path)
            if file.tell() > stop:
                file.seek(self._size)
            return _read_on(file, self.path, max(0, stop - file.tell()), lambda: done)

    def between(self, first: int, last: int) -> Chunk:
        with open(self.path, "rb") as file:
            file.seek(first)
            return _read_on(file, self.path, last - first, float)

    def distance(self, places: Array) -> Array:
        return np.diff(places)


class GzipLines:
    """Plain gzip inflates only from its start, so every shard inflates it all and parses its own turns."""

    def __init__(self, path: Path) -> None:
        self.path, self._size = path, file_size(path)
        self._lock = threading.Lock()
        self._cursor: IO[bytes] | gzip.GzipFile | None = None

    def chunks(self, shard: Shard, size: int) -> Iterator[Callable[[], Chunk]]:
        with gzip_errors(self.path), open(self.path, "rb") as raw, gzip.open(raw) as file:
            turn = 0  # of a fixed size, so that shards on different nodes agree
            while (chunk := _read_on(file, self.path, 4 << 20, lambda: raw.tell() / self._size)).stop:
                if turn % shard.total == shard.number - 1:
                    yield partial(lambda ready: ready, chunk)
                turn += 1

    def between(self, first: int, last: int) -> Chunk:
        with self._lock, gzip_errors(self.path):
            self._cursor = self._cursor or gzip.open(self.path)  # noqa: SIM115 - kept so as not to start again
            self._cursor.seek(first)
            return _read_on(self._cursor, self.path, last - first, float)

    def distance(self, places: Array) -> Array:
        return np.diff(places)

    def __del__(self) -> None:
        if getattr(self, "_cursor", None) and self._cursor:
            self._cursor.close()
