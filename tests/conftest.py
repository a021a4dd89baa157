import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from grstool.cli.app import run_arguments

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
SHAPEIT = Path("/usr/share/doc/shapeit4/examples/test")
GRSTOOL = [sys.executable, "-m", "grstool"]

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def skip(reason):
    """CI has every peer and data set, so there a skip is a failure."""
    (pytest.fail if os.environ.get("GRSTOOL_NO_SKIPS") else pytest.skip)(reason)


def peer(program, *arguments, **options):
    if not shutil.which(program):
        skip(f"{program} is not installed")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        skip("the reference data are not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def shapeit():
    if not SHAPEIT.is_dir():
        skip("Debian's shapeit4-example is not installed")
    return SHAPEIT


@pytest.fixture(scope="session")
def cyvcf2():
    if not importlib.util.find_spec("cyvcf2"):
        skip("cyvcf2 is not installed: it has no wheel for Python 3.15")
    return importlib.import_module("cyvcf2")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capfd):
    """Run a command line, given as text to split and further single arguments, and check its exit code."""

    def run(line, *more, code=0):
        status = run_arguments([*line.split(), *map(str, more)])
        out, err = capfd.readouterr()
        assert status == code, err
        return SimpleNamespace(out=out, err=err)

    return run
