import os
import shutil

import pytest

from tests.cli.conftest import cli, folder  # noqa: F401


@pytest.fixture(scope="session")
def program():
    """Finds a program on PATH. Only CI must have it."""

    def find(name):
        if not (path := shutil.which(name)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find
