"""Fixtures and options common to all tests."""

import os
from pathlib import Path

import pytest

from harness import ROOT


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests marked long")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: too slow for every run; --long runs it")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture(scope="session")
def shared():
    """The folder of public captures and traces, which is not part of the repository."""
    folder = Path(os.environ.get("QPMD_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip("needs the public test files: set QPMD_SHARED to their folder")
    return folder
