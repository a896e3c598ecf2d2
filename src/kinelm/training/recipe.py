"""Runs a recipe: data, each stage in order, the saved model and a report. It carries on after a kill."""

import gc
import hashlib
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from kinelm import registry, saving
from kinelm.errors import KineLMError
from kinelm.files import naming, staged
from kinelm.importing import importing
from kinelm.training.configs import CONFIGS, LAST, read_config
from kinelm.training.recipe_data import STATE, Plan, plan_of


def run_recipe(
    name: str,
    out: Path,
    data: Path | None = None,
    devices: int = 1,
    precision: str | None = None,
    rewards: Sequence[str] = (),
    settings: Sequence[str] = (),
    until: str | None = None,
) -> None:
    """Train a model into `out/model`. A finished stage is run again only if it, or one before it, was changed.

    Args:
        name: A recipe that ships with KineLM, or a folder laid out like one.
        rewards: `NAME` or `NAME=WEIGHT`, added to each stage that has rewards.
        settings: `STAGE.KEY=VALUE` overrides. STAGE may be `all` for every training stage, or `data`.
        until: Stop after this stage.
    """
    folder, out = _find(name), out.resolve()
    recipe = read_config(folder / "recipe.yaml")
    if not (isinstance(recipe.get("data"), dict) and recipe.get("stages")):
        raise KineLMError(f"{folder / 'recipe.yaml'} needs a `data` section and a list of `stages`.")
    stages = recipe["stages"]
    if devices < 1 or until not in (None, "data", *stages):
        raise KineLMError(f"--devices must be at least 1, and --until one of data, {', '.join(stages)}.")
    configs = {stage: _config(folder / f"{stage}.yaml", out) for stage in (*stages, "report")}
    _add_rewards(configs, rewards)
    overrides = _overrides(settings, stages)
    plan = plan_of(recipe["data"] | {key: yaml.safe_load(value) for key, value in overrides["data"]})
    stale = data is not None or overrides["data"] or not _state(out / "corpus").get("done")
    if stale and data is None and plan.needs:
        raise KineLMError(f"The {name} recipe needs --data: {plan.needs}.")
    if data is not None and not data.exists():
        raise KineLMError(f"--data {data} does not exist.")
    changes = {stage: [f"--{key}={value}" for key, value in overrides[stage]] for stage in configs}
    machine = [f"--trainer.devices={devices}", *[f"--trainer.precision={precision}"] * bool(precision)]
    # A mistyped setting must not wait for its stage, nor move a finished one aside.
    named = {stages[0] if (stage := setting.partition(".")[0]) == "all" else stage for setting in settings}
    for stage in filter(named.__contains__, configs):
        _check_settings(configs[stage], [*machine, *changes[stage]])
    try:
        if stale:
            _prepare(plan, data, out / "corpus")
        if until != "data":
            _train(plan, out, configs, changes, machine, devices, until)
    except (KeyboardInterrupt, OSError) as error:
        error.add_note("Run the same command again to carry on.")
        raise


def _train(
    plan: Plan,
    out: Path,
    configs: dict[str, Any],
    changes: dict[str, list[str]],
    machine: list[str],
    devices: int,
    until: str | None,
) -> None:
    *stages, _ = configs
    history = plan.fingerprint(out / "corpus")
    for stage in stages:
        history = _digest(
            history, json.dumps(configs[stage]).replace(json.dumps(str(out))[1:-1], ""), changes[stage]
        )
        if _begin(out / stage, history):
            print(f"{stage}: training in {out / stage}", flush=True)
            resume = [f"--ckpt_path={out / stage / LAST}"] * (out / stage / LAST).exists()
            _launch("fit", out / stage, configs[stage], [*machine, *changes[stage], *resume], devices)
            _finish(out / stage, history)
        else:
            print(f"{stage}: already done")
        if stage == until:
            return

    saving.save(saving.load(out / stages[-1] / LAST), out / "model")
    if plan.has_validation(out / "corpus"):
        _launch("validate", out / "report", configs["report"], [*machine, *changes["report"]], devices)
        report = (out / "report" / "val.txt").read_text(encoding="utf-8")
    else:
        report = "The corpus has no clips in the val split, so nothing was scored."
    _write(out / "report.txt", report + "\n")
    print(f"The model is in {out / 'model'}, and its report in {out / 'report.txt'}.")


def _find(name: str) -> Path:
    for folder in (CONFIGS / name, Path(name)):
        if (folder / "recipe.yaml").exists():
            return folder.resolve()
    known = ", ".join(sorted(path.parent.name for path in CONFIGS.glob("*/recipe.yaml")))
    raise KineLMError(f"No recipe {name!r}. Give one of {known}, or a folder with a recipe.yaml.")


def _config(path: Path, out: Path) -> dict[str, Any]:
    """A stage's configuration, with its `runs/<recipe>/` paths moved to `out`."""

    def moved(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: moved(value) for key, value in node.items()}
        if isinstance(node, list):
            return [moved(value) for value in node]
        if isinstance(node, str) and node.startswith("runs/") and node.count("/") > 1:
            return str(out / node.split("/", 2)[2])
        return node

    return moved(read_config(path))


def _add_rewards(configs: dict[str, Any], rewards: Sequence[str]) -> None:
    lists = [
        found for config in configs.values() if (found := config["model"].get("init_args", {}).get("rewards"))
    ]
    if rewards and not lists:
        raise KineLMError("--reward has no effect here: this recipe has no stage with rewards.")
    for reward in rewards:
        name, _, weight = reward.partition("=")
        registry.resolve("rewards", name)
        try:
            arguments = {"weight": float(weight)} if weight else {}
        except ValueError:
            raise KineLMError(f"--reward {reward}: the weight must be a number, as in {name}=0.5.") from None
        for entries in lists:
            new: dict[str, Any] = {"class_path": f"kinelm.rewards.{name}"}
            entry = next((entry for entry in entries if entry["class_path"] == new["class_path"]), None)
            if entry is None:
                entries.append(entry := new)
            entry["init_args"] = entry.get("init_args", {}) | arguments


def _overrides(settings: Sequence[str], stages: list[str]) -> dict[str, list[tuple[str, str]]]:
    found: dict[str, list[tuple[str, str]]] = {stage: [] for stage in ("data", *stages, "report")}
    for setting in settings:
        path, equals, value = setting.partition("=")
        stage, _, key = path.partition(".")
        if not (equals and key and stage in ("all", *found)):
            raise KineLMError(
                f"--set {setting}: write STAGE.KEY=VALUE, with STAGE one of all, {', '.join(found)}."
            )
        for target in stages if stage == "all" else [stage]:
            found[target].append((key, value))
    return found


def _check_settings(config: dict[str, Any], arguments: list[str]) -> None:
    with importing():
        from kinelm.training.launch import parse
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "stage.yaml")).write_text(yaml.safe_dump(config), encoding="utf-8")
        parse(["fit", f"--config={path}", *arguments])


def _prepare(plan: Plan, source: Path | None, corpus: Path) -> None:
    files = [path for path in sorted([source, *source.rglob("*")] if source else []) if path.is_file()]
    own = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime)
        for path in files
        if corpus.parent not in path.resolve().parents
    ]
    history = _digest(source and str(source.resolve()), own, vars(plan))
    # The user's own corpus may lie exactly where the recipe's would, and must stay there.
    in_place = source is not None and source.resolve() == corpus
    if in_place or _begin(corpus, history):
        with naming(corpus):
            plan.prepare(source, corpus)
        _finish(corpus, history)


def _begin(folder: Path, history: str) -> bool:
    """Whether a step has work left. What other settings left in its folder is moved aside, not lost."""
    state = _state(folder)
    if state.get("history") != history:
        if folder.exists() and any(folder.iterdir()):
            names = (folder.with_name(f"{folder.name}.previous-{number}") for number in itertools.count(1))
            kept = folder.rename(next(name for name in names if not name.exists()))
            print(f"{folder.name}: its settings or inputs have changed. The earlier result is now in {kept}")
        _write(folder / STATE, json.dumps(state := {"history": history, "done": False}))
    return not state["done"]


def _finish(folder: Path, history: str) -> None:
    _write(folder / STATE, json.dumps({"history": history, "done": True}))


def _state(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / STATE).read_bytes()) if (folder / STATE).exists() else {}
    except ValueError as error:
        raise KineLMError(f"{folder / STATE} is damaged. Delete it, and that step runs again.") from error


def _launch(
    subcommand: str, folder: Path, config: dict[str, Any], arguments: list[str], devices: int
) -> None:
    # Each process reads this file as it starts, so it is not the config.yaml that the first one writes.
    path = folder / ("recipe-stage.yaml" if subcommand == "fit" else "config.yaml")
    _write(path, yaml.safe_dump(config, sort_keys=False))
    command = [subcommand, f"--config={path}", *arguments]
    if devices == 1:
        with importing():
            from kinelm.training.launch import launch
        launch(command)
        # A trainer and its model refer to each other, and would hold their memory into the next stage.
        gc.collect()
    elif subprocess.run([sys.executable, "-m", "kinelm", *command], check=False).returncode:
        raise KineLMError(
            f"{folder.name} stopped. Run the same command again to carry on from its last checkpoint."
        )


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _write(path: Path, text: str) -> None:
    with staged(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
