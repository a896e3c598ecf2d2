"""Every fenced block of the manual runs, in order, in a folder that is not the checkout."""

import contextlib
import re
import shutil
from pathlib import Path

import pytest
import snippet_files
from snippets import ROOT, SHELLS, Reader, blocks, commands, parse_only

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "examples/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]
#: Pages whose blocks run in the tests that train their models.
ELSEWHERE = ("comparisons.md", "groups.md", "streaming.md", "waypoints.md")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def files(tmp_path_factory, smoke):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("files")):
        snippet_files.write_files()
        snippet_files.add_recipe(smoke)
    return folder


@each([page for page in PAGES if page.name not in ELSEWHERE and blocks(page)])
def test_every_block_runs(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    Path("examples").symlink_to(ROOT / "examples")
    snippet_files.stand_in_for_downloads(monkeypatch)
    snippet_files.install_modality_plugin(monkeypatch)
    reader = Reader(snippet_files.variables())
    for language, text, line in blocks(page):
        reader.block(language, text, f"{page.name}:{line}")


@each([page for page in PAGES if page.name in ELSEWHERE])
def test_the_other_pages_have_a_test_and_their_commands_parse(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tests = [path for path in ROOT.glob("tests/*/test_*.py") if path != Path(__file__)]
    assert any(page.name in path.read_text(encoding="utf-8") for path in tests), "No test reads this page."
    for language, text, _ in blocks(page):
        for program, *arguments in commands(text) if language in SHELLS else ():
            if program == "kinelm":
                parse_only(arguments)


@each(PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("", "kinelm demo"),
        ("sh", "unknown-program"),
        ("sh", "kinelm run absent.csv --out out"),
        ("sh", "kinelm recipe smoke --out out --no-such-option"),
        (
            "sh",
            "kinelm fit --config configs/paper/stage2.yaml --config configs/cluster/ddp.yaml --trainer.nodes 2",
        ),
        ("sh", "pip install 'kinelm[absent]'"),
        ("yaml", "unknown: 1"),
    ],
)
def test_a_wrong_block_fails(language, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((AssertionError, SystemExit)):
        Reader().block(language, text, "here")
