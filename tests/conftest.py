import os
from pathlib import Path
from unittest import mock

import pytest


@pytest.fixture(scope="session")
def reference():
    if "KST_REFERENCE_DATA" not in os.environ:
        pytest.skip("KST_REFERENCE_DATA does not name the folder of public models and data")
    return Path(os.environ["KST_REFERENCE_DATA"])


@pytest.fixture(autouse=True)
def environment_restored():
    """Commands set variables, which would reach the processes of later tests."""
    with mock.patch.dict(os.environ):
        yield
