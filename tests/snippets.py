"""Runs the fenced blocks of the manual, and the example scripts, in this process and the current folder.

Nothing is skipped: a language, a program or a kind of YAML that is unknown here is an error.
"""

import argparse
import runpy
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import yaml
from markdown_it import MarkdownIt

import kinelm
from kinelm import registry
from kinelm.cli import main
from kinelm.cli.arguments import LIGHTNING, parser
from kinelm.training.configs import with_files_found
from kinelm.training.launch import parse

ROOT = Path(__file__).parents[1]
SHELLS = ("sh", "bash")
#: Makes a run take a second. Given last, it overrides the page's own settings.
TINY = [
    "data.batch_size=2",
    "data.workers=0",
    "trainer.limit_val_batches=1",
    "trainer.val_check_interval=1.0",
]
#: What bash does in place of each program: it writes down the words, which a \1 ends.
_RECORDER = r"""
command_not_found_handle() { printf '%s\0' "$@" $'\1' >&2; }
.() { command_not_found_handle . "$@"; }
PATH=/nonexistent
"""


def blocks(page):
    """The language, text and first line of each fenced or indented block."""
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [(t.info, t.content, t.map[0] + 1) for t in tokens if t.type in ("fence", "code_block")]


def commands(script, *arguments, **variables):
    """The words of each command that a shell script would run, as bash itself expands them."""
    assignments = "".join(f"{name}={value}\n" for name, value in variables.items())
    done = subprocess.run(
        ["bash", "-c", _RECORDER + assignments + script, "script", *arguments], capture_output=True, text=True
    )
    *found, rest = done.stderr.split("\0\1\0")
    assert done.returncode == 0 and not rest, done.stderr
    return [command.split("\0") for command in found]


def parse_only(arguments):
    """What the real parser makes of the arguments after `kinelm`."""
    return parse(with_files_found(arguments)) if arguments[0] in LIGHTNING else parser().parse_args(arguments)


class Reader:
    """Follows one page. Its Python blocks share `names`."""

    def __init__(self, names=None):
        self.names, self.steps = names or {}, 0

    def block(self, language, text, place):
        if language == "python":
            exec(compile(text, place, "exec"), self.names)
        elif language in SHELLS:
            for words in commands(text):
                self.command(*words)
        elif language == "yaml":
            self.yaml(yaml.safe_load(text), text)
        elif language == "toml":
            for group, points in tomllib.loads(text)["project"]["entry-points"].items():
                for name, target in points.items():
                    assert registry.entries(group.removeprefix("kinelm."))[name][0].target == target
        else:
            raise AssertionError(f"{place}: nothing runs a block of {language!r}.")

    def command(self, program, *arguments):
        run = getattr(self, "_" + {".": "source"}.get(program, program), None)
        assert run, f"Nothing runs the program {program!r}."
        run(*arguments)

    def yaml(self, content, text):
        Path("block.yaml").write_text(text, encoding="utf-8")
        if isinstance(content, list) or "rewards" in content:
            rewards = content if isinstance(content, list) else content["rewards"]
            self._kinelm(
                "fit",
                "--config=runs/small/stage3/config.yaml",
                f"--model.rewards={rewards}",
                "--model.group=2",
            )
        elif "model" in content:
            self._kinelm("fit", "--config=block.yaml")
        elif "tasks" in content:
            self._kinelm("fit", "--config=runs/small/stage2/config.yaml", f"--model.tasks={content['tasks']}")
        elif isinstance(content.get("head"), dict):
            kinelm.read_tracking("mapped.csv", columns="block.yaml")
        elif isinstance(content.get("head"), str):
            kinelm.read_bvh("mapped.bvh", joint_map="block.yaml")
        else:
            raise AssertionError(f"Nothing takes this YAML:\n{text}")

    def _kinelm(self, *given):
        arguments = [word.replace("/data/", "data/") for word in given]
        name = arguments[0]
        parse_only(arguments)
        if name in ("describe", "waypoints", "stream") or any(
            "configs/cluster/" in word for word in arguments
        ):
            return  # These need models that their own tests train, a tracker, or GPUs.
        if name == "recipe" and arguments[1] != "finetune":
            # Names, files and settings are checked. The tests of the recipes run each of these to its end.
            with patch("kinelm.training.recipe._prepare"), patch("kinelm.training.recipe._train"):
                assert main(arguments) == 0
            return
        if name == "recipe":
            arguments += [f"--set=all.{setting}" for setting in (*TINY, "trainer.max_steps=1")]
            arguments += ["--set=report.data.batch_size=2", "--set=report.trainer.limit_val_batches=1"]
        elif name in LIGHTNING:
            self.steps = self.steps + 1 if "--ckpt_path" in arguments else 1
            arguments += [f"--{setting}" for setting in (*TINY, f"trainer.max_steps={self.steps}")]
            arguments += ["--evaluation.during_fit=false", "--trainer.limit_test_batches=1"]
        elif "--workers" in arguments:
            arguments.append("--workers=1")
        assert main(arguments) == 0, arguments

    def _python(self, script, *arguments):
        if script == "-m":
            assert find_spec(arguments[0])
        elif script.startswith("benchmarks/"):
            _until_parsed(ROOT / script, arguments)
        else:
            runpy.run_path(script, run_name="__main__")

    def _bash(self, script, *arguments):
        for words in commands(Path(script).read_text(encoding="utf-8"), *arguments):
            self.command(*words)

    def _pip(self, action, *arguments):
        """Installing needs an index, so this checks that the project and its extras exist."""
        assert action == "install"
        for wanted in (word for word in arguments if not word.startswith("-")):
            place, _, extras = wanted.rstrip("]").partition("[")
            itself = place == "kinelm" or place.startswith("git+") or place.endswith(".whl")
            project = tomllib.loads(((ROOT if itself else ROOT / place) / "pyproject.toml").read_text())[
                "project"
            ]
            assert set(filter(None, extras.split(","))) <= project.get("optional-dependencies", {}).keys()

    def _make(self, *targets):
        subprocess.run(["make", "--dry-run", "-C", ROOT, *targets], check=True, capture_output=True)

    def _pytest(self, folder):
        """The suite that runs this runs those tests too."""
        collected = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["pytest"]["ini_options"]
        assert folder.startswith(tuple(collected["testpaths"])) and list((ROOT / folder).rglob("test_*.py"))

    def _source(self, script):
        assert script == ".venv/bin/activate" and "VENV ?= .venv" in (ROOT / "Makefile").read_text()


class _Parsed(Exception):
    pass


def _until_parsed(script, arguments):
    real = argparse.ArgumentParser.parse_args

    def parse_and_stop(self, *_):
        raise _Parsed(real(self, arguments))

    with (
        patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop),
        patch.object(sys, "path", [str(script.parent), *sys.path]),
    ):
        try:
            runpy.run_path(str(script), run_name="__main__")
        except _Parsed:
            return
    raise AssertionError(f"{script} parsed no arguments.")
