import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of recorded test data, which is not part of the repository."""
    folder = os.environ.get("KINELM_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("KINELM_TEST_DATA does not name the folder of recorded test data")
    return Path(folder)
