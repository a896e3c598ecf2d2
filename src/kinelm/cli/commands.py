"""What each subcommand does. Options that the user left out are not passed on, so defaults stand in one place."""

import inspect
import math
import sys
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from itertools import repeat
from pathlib import Path
from typing import Any

import kinelm
from kinelm import registry
from kinelm.errors import KineLMError
from kinelm.importing import importing

_SURROUNDINGS = ("model", "device", "scene", "scene_units", "scene_up", "video")
_PREDICTION = ("modes", "seed", "at", "horizon", "exact_spatial")


def demo(out: Path) -> int:
    recording, room = out / "demo-recording.csv", out / "demo-room.ply"
    with importing():
        _generate(recording, room)
    print(f"Generated {recording} and {room}.", flush=True)
    return run([recording], out, scene=room)


def _generate(recording: Path, scan: Path) -> None:
    import numpy as np

    from kinelm.data.generated import generate
    from kinelm.data.rooms import furnish
    from kinelm.io.scene import write_scene
    from kinelm.io.tracking import write_tracking
    from kinelm.records import Scene

    motion, _ = generate([("walk", 3), ("left", 3), ("stand", 1), ("jump", 6), ("right", 3), ("walk", 1)])
    rng = np.random.default_rng(0)
    write_tracking(motion.three_points(), recording)
    room = furnish(motion, rng)
    scans = [room.scan(rng) for _ in range(6)]
    points, colors = (
        np.concatenate([getattr(scan, name) for scan in scans]) for name in ("points", "colors")
    )
    write_scene(scan, Scene(points, colors))


def run(inputs: list[Path], out: Path, **options: Any) -> int:
    stem, count = Counter(path.resolve().stem for path in inputs).most_common(1)[0]
    if count > 1:
        raise KineLMError(
            f"{count} inputs are called {stem}, so they would share {out / stem}. Run them apart."
        )
    settings, given = (
        {key: options.pop(key) for key in keys if key in options} for keys in (_PREDICTION, _SURROUNDINGS)
    )
    read = lru_cache(1)(lambda path: _read(path, options))
    with importing():
        if len(inputs) == 1:
            read(inputs[0])  # A mistake in the file need not wait for the model.
        model, scene, video = model_and_surroundings(given)
    failed = 0
    for path in inputs:
        folder = out if len(inputs) == 1 else out / path.resolve().stem
        try:
            prediction = _predict(model, path, read(path), scene, video, settings, folder)
        except KineLMError as error:
            if len(inputs) == 1:
                raise
            print(f"kinelm: {error}", file=sys.stderr)
            failed += 1
            continue
        print(path.name, *_told(prediction), sep="\n  ")
        if prediction.error_mm is not None:
            print(
                f"  error against the file's own body: {prediction.error_mm:.0f} mm (world frame, 13 joints)"
            )
        print(f"  open {folder / 'index.html'}")
    return int(failed > 0)


def ask(
    question: str | None = None, position: list[float] | None = None, facing: float = 0.0, **options: Any
) -> None:
    with importing():
        model, scene, video = model_and_surroundings(options)
        from kinelm.data.alignment import standpoint
        from kinelm.models.asking import ask
    scene, head = standpoint(scene, position)
    print(ask(model, scene, head, math.radians(facing), question, video, **options))


def prepare(kind: str, source: Path, out: Path, rooms: int = 0, **options: Any) -> None:
    if rooms and kind == "groups":
        raise KineLMError("--rooms does not apply to `prepare groups`.")
    with importing():
        importer = getattr(import_module(f"kinelm.data.importers.{kind}"), f"prepare_{kind}")
    print(_call(importer, f"`prepare {kind}`", source, out, **options))
    if rooms:
        from kinelm.data.rooms import furnish_corpus

        print(f"Generated rooms for {furnish_corpus(out, rooms)} clips.")


def recipe(**options: Any) -> None:
    from kinelm.training.recipe import run_recipe

    run_recipe(**options)


def export(source: str, out: Path, half: bool = False) -> None:
    from kinelm import saving

    saving.save(saving.load(source), out, half)
    print(f"Wrote {out}")


@importing()
def plugins() -> None:
    for role in registry.ROLES:
        print(role)
        for name, claims in registry.entries(role).items():
            try:
                problem = (
                    ""
                    if claims[0].origin == "kinelm" and len(claims) == 1
                    else registry.resolve(role, name) and ""
                )
            except KineLMError as error:
                problem = f"  BROKEN: {error}"
            print(f"  {name:24}{', '.join(claim.origin for claim in claims)}{problem}")


def model_and_surroundings(options: dict[str, Any]) -> tuple[Any, Any, Any]:
    """Load what the options name, and take those options out."""
    about_scene = {key: options.pop(f"scene_{key}") for key in ("units", "up") if f"scene_{key}" in options}
    if about_scene and "scene" not in options:
        raise KineLMError(f"--scene-{min(about_scene)} needs --scene.")
    scene = kinelm.read_scene(options.pop("scene"), **about_scene) if "scene" in options else None
    video = kinelm.read_video(options.pop("video")) if "video" in options else None
    return load_model(options.pop("model", None), options.pop("device", None)), scene, video


def load_model(source: str | None, device: str | None) -> Any:
    """The model that `--model` names, on the device that `--device` names."""
    model = kinelm.load(source)
    import torch

    if not hasattr(model, "predict"):
        raise KineLMError(f"{model.source} is a {type(model).__name__}. --model needs a whole model.")
    try:
        return model.to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    except (RuntimeError, AssertionError) as error:
        raise KineLMError(f"--device {device} is not available. Use cpu.") from error


def _read(path: Path, options: dict[str, Any]) -> Any:
    if path.suffix.lower() != ".bvh":
        return _call(kinelm.read_tracking, "a tracking log", path, **options)
    from kinelm.io.bvh import read_bvh_recording

    return _call(read_bvh_recording, "a BVH file", path, **options)


def _predict(
    model: Any, path: Path, recording: Any, scene: Any, video: Any, settings: dict[str, Any], folder: Path
) -> Any:
    from kinelm.inference.prediction import FILES
    from kinelm.io.aria import read_points

    if path.resolve() in [(folder / name).resolve() for name in FILES]:
        raise KineLMError(f"The result would overwrite the input {path}. Choose another --out.")
    if path.suffix.lower() == ".bvh":
        prediction = model.predict(recording.tracking, scene, video, progress=True, **settings)
        prediction.compare(recording.motion, recording.joints)
    else:
        if scene is None and "scene" in model.input_names:
            scene = read_points(path)
        prediction = model.predict(recording, scene, video, progress=True, **settings)
    prediction.save(folder)
    return prediction


def _told(prediction: Any) -> list[str]:
    """A line for each text that the method has, with a future's probability if it has that too."""
    shares = [f" ({probability:.0%})" for probability in prediction.probabilities] or repeat("")
    futures = [f"future{share}: {text}" for share, text in zip(shares, prediction.future_text, strict=False)]
    return [f"past: {prediction.past_text}"] * (prediction.past_text is not None) + futures


def _call(function: Callable[..., Any], what: str, *arguments: Any, **options: Any) -> Any:
    """Call with the user's options, and name any that does not apply or is missing."""
    parameters = list(inspect.signature(function).parameters.values())[len(arguments) :]
    for name in options.keys() - {parameter.name for parameter in parameters}:
        raise KineLMError(f"--{name.replace('_', '-')} does not apply to {what}.")
    for parameter in parameters:
        if parameter.default is parameter.empty and parameter.name not in options:
            raise KineLMError(f"{what} needs --{parameter.name.replace('_', '-')}.")
    return function(*arguments, **options)
