"""Genetic risk scores. Each command is a function here, with its options as keywords.

>>> grstool.score(bfile="cohort", weights="PGS001229.txt.gz").table()  # doctest: +SKIP
"""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    """Load a command's code on first use, so that --help stays quick."""
    return getattr(import_module("grstool.api"), name)
