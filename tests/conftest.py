import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference():
    if "KST_REFERENCE_DATA" not in os.environ:
        pytest.skip("KST_REFERENCE_DATA does not name the folder of public models and data")
    return Path(os.environ["KST_REFERENCE_DATA"])
