"""What a user gets from `pip install`."""

import contextlib
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.build import build_wheel

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    with contextlib.chdir(ROOT):
        name = build_wheel(str(folder))
    with zipfile.ZipFile(folder / name) as archive:
        yield archive


def test_it_holds_the_package_and_the_configurations_and_nothing_else(wheel):
    wanted = {
        f"{place}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, place in (("src/kinelm", "kinelm"), ("configs", "kinelm/configs"))
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
    assert {
        "kinelm/py.typed",
        "kinelm/configs/smoke/recipe.yaml",
        "kinelm/bundled/model.safetensors",
    } <= wanted
    assert all(entry.external_attr >> 16 & 0o004 for entry in wheel.infolist()), (
        "Other users must read it too."
    )


def test_an_installed_copy_finds_its_own_configurations(wheel, tmp_path):
    wheel.extractall(tmp_path)
    script = (
        "from kinelm.training.configs import with_files_found\n"
        "print(with_files_found(['fit', '--config', 'configs/cluster/ddp.yaml'])[-1])"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert Path(done.stdout.strip()) == tmp_path / "kinelm/configs/cluster/ddp.yaml", done.stderr
