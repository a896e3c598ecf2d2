import os
from pathlib import Path

import pytest
import torch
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


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """The folder of a finished smoke recipe with the example plugin as a further reward. Workers share one."""
    from filelock import FileLock

    from kinelm.cli import main

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "smoke"
    with FileLock(f"{folder}.lock"):
        if not (folder / "report.txt").exists():
            assert main(["recipe", "smoke", "--out", str(folder), "--reward", "StayUpright=0.5"]) == 0
    return folder


@pytest.fixture(scope="session")
def generated_corpus(tmp_path_factory):
    """Ten generated clips with a room each."""
    from kinelm.data.generated import generate_corpus
    from kinelm.data.rooms import furnish_corpus

    folder = tmp_path_factory.mktemp("corpus")
    generate_corpus(folder, clips=10)
    furnish_corpus(folder, rooms=1)
    return str(folder)


@pytest.fixture(scope="session", autouse=True)
def feature_cache(tmp_path_factory):
    """Keeps cached image features out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KINELM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def stock_dropout_draws(monkeypatch):
    """Our dropout takes PyTorch's own masks, so that a stock model with the same seed drops the same values."""
    monkeypatch.setattr(
        "kinelm.dropout.kept", lambda shape, chance: torch.empty(shape).bernoulli_(1 - chance).byte()
    )
