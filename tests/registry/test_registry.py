import sys
from functools import cache
from importlib import invalidate_caches

import pytest

import kinelm
from kinelm import registry
from kinelm.errors import KineLMError

DECORATED = "import kinelm\n@kinelm.register('rewards')\nclass Tall: pass\n"


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    """Give the test a registry of its own, and a way to install distributions into it."""
    monkeypatch.setattr(registry, "entries", cache(registry.entries.__wrapped__))
    monkeypatch.syspath_prepend(tmp_path)

    def distribution(name, points, files):
        metadata = {
            f"{name}-1.dist-info/METADATA": f"Name: {name}\nVersion: 1\n",
            f"{name}-1.dist-info/entry_points.txt": f"[kinelm.rewards]\n{points}\n",
        }
        for path, text in (files | metadata).items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(text)
        invalidate_caches()

    yield distribution
    for name in [name for name in sys.modules if name.startswith("plug_")]:
        del sys.modules[name]


@pytest.mark.parametrize("target", ["plug_a:Tall", "plug_a : Tall [extra]"])
def test_an_entry_point_loads_when_first_used(install, target):
    install("plug_a", f"Tall = {target}", {"plug_a.py": "class Tall: pass"})
    assert registry.entries("rewards")["Tall"][0].origin == "plug_a"
    assert "plug_a" not in sys.modules
    from kinelm.rewards import Tall

    assert Tall is sys.modules["plug_a"].Tall
    assert registry.name_of(Tall) == ("rewards", "Tall")


def test_a_decorator_registers_a_name():
    @kinelm.register("rewards", "Other")
    class Tall:
        pass

    assert registry.resolve("rewards", "Other") is Tall
    assert registry.name_of(Tall) == ("rewards", "Other")


@pytest.mark.parametrize("imported_first", [False, True])
@pytest.mark.parametrize("source", [DECORATED, "class Tall: pass"])
def test_a_package_may_re_export_and_decorate_its_entry_point(install, imported_first, source):
    files = {"plug_a/__init__.py": "from plug_a.inner import Tall", "plug_a/inner.py": source}
    install("plug_a", "Tall = plug_a:Tall", files)
    if imported_first:
        assert registry.name_of(__import__("plug_a").Tall) == ("rewards", "Tall")
    assert registry.resolve("rewards", "Tall") is sys.modules["plug_a.inner"].Tall
    assert len(registry.entries("rewards")["Tall"]) == 1


def test_a_decorator_cannot_take_a_name_twice():
    with pytest.raises(KineLMError, match=r"'MotionReward' is already registered .* by kinelm"):
        kinelm.register("rewards")(type("MotionReward", (), {}))


def test_rival_entry_points_name_both_and_spare_the_rest(install):
    install("plug_a", "Tall = plug_a:Tall\nShort = plug_a:Short", {"plug_a.py": "class Short: pass"})
    install("plug_b", "Tall = plug_b:Tall", {})
    with pytest.raises(KineLMError, match=r"plug_a and plug_b|plug_b and plug_a"):
        registry.resolve("rewards", "Tall")
    assert registry.resolve("rewards", "Short").__name__ == "Short"


@pytest.mark.parametrize(
    "source", ["import plug_absent", "def (", "raise SystemExit", "", "Tall = 3", DECORATED + "1 / 0"]
)
def test_a_broken_plugin_fails_alone_and_every_time(install, source):
    install("plug_a", "Tall = plug_a:Tall", {"plug_a.py": source})
    install("plug_b", "Short = plug_b:Short", {"plug_b.py": "class Short: pass"})
    for _ in range(2):
        with pytest.raises(KineLMError, match="Tall from plug_a"):
            registry.resolve("rewards", "Tall")
    assert registry.resolve("rewards", "Short").__name__ == "Short"


def test_a_typo_lists_near_names_and_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Did you mean MotionReward"):
        registry.lookup("rewards")("MotoinReward")
    with pytest.raises(KineLMError, match="Known: PQVAE"):
        registry.resolve("tokenizers", "zzz")
    with pytest.raises(KineLMError, match="The roles are encoders"):
        registry.resolve("reward", "MotionReward")


def test_an_unregistered_class_cannot_be_named():
    with pytest.raises(KineLMError, match=r"kinelm\.register"):
        registry.name_of(dict)
