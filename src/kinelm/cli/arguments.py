"""Every subcommand's options."""

from argparse import SUPPRESS, ArgumentParser
from importlib import import_module
from pathlib import Path

from kinelm import __version__

#: Subcommands that LightningCLI parses itself.
LIGHTNING = {
    "fit": "train from a YAML configuration",
    "validate": "score a model on the val split, and print the paper's tables",
    "test": "the same on the test split",
    "predict": "write a model's outputs for each window of a corpus",
}
#: Subcommands with a module of their own, which has `add_arguments` and `run`.
OWN_MODULE = {
    "stream": "track live, over JSON lines on standard input and output",
    "describe": "answer a question about a group of people",
    "waypoints": "forecast the next points of a path",
    "score": "score another program's predictions",
}


def parser() -> ArgumentParser:
    top = ArgumentParser(
        "kinelm", description="Full-body motion, futures and narration from head and wrist tracking."
    )
    top.add_argument("--version", action="version", version=f"kinelm {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, argument_default=SUPPRESS)

    demo = command("demo", "run the bundled model on a generated recording and room")
    demo.add_argument("--out", type=Path, default=Path("out/demo"), metavar="DIR")
    _run(command("run", "body, futures and narration for a recording"))
    _prepare(command("prepare", "turn a data set into a corpus"))
    for name, summary in LIGHTNING.items():
        command(name, summary)
    _recipe(command("recipe", "train every stage in order; run it again to resume"))
    _ask(command("ask", "answer a question about a scene"))
    for name, summary in OWN_MODULE.items():
        import_module(f"kinelm.cli.{name}").add_arguments(command(name, summary))
    export = command("export", "write a checkpoint as a model folder")
    export.add_argument("source", metavar="CHECKPOINT")
    export.add_argument("--out", type=Path, required=True, metavar="DIR")
    export.add_argument("--half", action="store_true", help="store weights as float16")
    command("plugins", "list every registered name, by role, with its origin")
    return top


def _run(run: ArgumentParser) -> None:
    run.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="tracking CSV, BVH file or Aria MPS folder"
    )
    run.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="with several inputs, DIR/<stem>/"
    )
    run.add_argument(
        "--scene", type=Path, metavar="F", help="PLY, OBJ or GLB, in the recording's coordinates"
    )
    _shared(run)
    run.add_argument("--modes", type=int, help="number of futures (default: 3)")
    run.add_argument("--seed", type=int, help="for the futures (default: 0)")
    run.add_argument(
        "--at", type=float, metavar="SECONDS", help="forecast from this time on the input's clock"
    )
    run.add_argument("--horizon", type=float, metavar="SECONDS", help="length of the futures (default: 5)")
    log = run.add_argument_group("tracking logs")
    log.add_argument("--convention", metavar="NAME", help="native (default), openxr, unity, unreal or aria")
    log.add_argument("--columns", type=Path, metavar="F", help="a column map, as YAML or JSON")
    log.add_argument("--hands", metavar="KIND", help="what the hand columns track, such as steamvr")
    log.add_argument("--time-unit", metavar="UNIT", help="s, ms, us or ns")
    log.add_argument("--length-unit", metavar="UNIT", help="m, cm or mm")
    log.add_argument("--rate", type=float, metavar="HZ", help="for a log without times")
    log.add_argument("--no-check", dest="check", action="store_false", help="trust --convention as given")
    body_files(run)


def _shared(command: ArgumentParser) -> None:
    command.add_argument("--scene-units", metavar="UNIT", help="m (default), cm, mm, or metres per unit")
    command.add_argument("--scene-up", metavar="AXIS", help="the scene's up axis, such as y or z")
    command.add_argument(
        "--video", type=Path, metavar="F", help="egocentric video that starts with the recording"
    )
    command.add_argument(
        "--model", metavar="DIR", help="model folder, checkpoint or hub id (default: bundled)"
    )
    command.add_argument("--device", help="cpu or cuda (default: cuda if there is one)")
    command.add_argument(
        "--generate-spatial",
        dest="exact_spatial",
        action="store_false",
        help="let the model judge free space, instead of measuring it",
    )


def body_files(command: ArgumentParser) -> None:
    """The options of every command that reads whole bodies."""
    group = command.add_argument_group("what a file does not say (found by default)")
    group.add_argument("--floor", type=float, metavar="METRES", help="height of the floor")
    group.add_argument("--units", metavar="UNIT", help="of a motion file: m, cm, mm, in, or metres per unit")
    group.add_argument("--up", metavar="AXIS", help="a motion file's up axis")
    group.add_argument(
        "--joint-map", type=Path, metavar="F", help="which BVH joint is which, as YAML or JSON"
    )


def _prepare(prepare: ArgumentParser) -> None:
    prepare.add_argument("kind", choices=("bvh", "nymeria", "humanml3d", "joints", "groups"))
    prepare.add_argument("source", type=Path, metavar="SOURCE")
    prepare.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new corpus, or one to add to"
    )
    prepare.add_argument("--name", help="of the data set (default: its folder's)")
    prepare.add_argument("--weight", type=float, help="how often training draws these clips (default: 1)")
    prepare.add_argument(
        "--rooms", type=int, metavar="N", help="generate N rooms around each clip without a scan"
    )
    body_files(prepare)
    joints = prepare.add_argument_group("joints and groups")
    joints.add_argument("--fps", type=float, help="frames per second of arrays")
    joints.add_argument("--layout", help="the order of the joints")
    prepare.add_argument_group("nymeria and groups").add_argument(
        "--features", metavar="MODEL", help="image model for video and lifted features, or none"
    )
    nymeria = prepare.add_argument_group("nymeria")
    nymeria.add_argument("--workers", type=int, metavar="N")
    nymeria.add_argument("--shard", metavar="I/N", help="take every Nth sequence, on one of N machines")
    nymeria.add_argument("--segmenter", metavar="MODEL", help="a Mask2Former (default: patch features)")
    nymeria.add_argument("--questions", metavar="MODEL", help="a vision-language model that writes questions")
    nymeria.add_argument(
        "--frame-rate", type=float, metavar="HZ", help="of the frames that are read (default: 2)"
    )
    nymeria.add_argument(
        "--prior-scan", action="store_true", help="lift features from all frames, later ones too"
    )
    nymeria.add_argument("--max-points", type=int, metavar="N")
    nymeria.add_argument("--narration", metavar="KINDS", help="which texts to use, separated by commas")
    nymeria.add_argument("--allow-missing", metavar="PARTS", help="keep sequences that lack these")
    nymeria.add_argument("--split", type=Path, metavar="F", help="a split of your own")


def _recipe(recipe: ArgumentParser) -> None:
    recipe.add_argument(
        "name",
        metavar="NAME",
        help="smoke, finetune, small, video or paper (one person), groups or llammo (several people), "
        "waypoints or autotraces (paths), or a recipe folder",
    )
    recipe.add_argument("--out", type=Path, required=True, metavar="DIR")
    recipe.add_argument(
        "--data", type=Path, metavar="DIR", help="BVH files, raw Nymeria, groups, paths or a corpus"
    )
    recipe.add_argument(
        "--devices", type=int, metavar="N", help="GPUs or, without any, CPU processes (default: 1)"
    )
    recipe.add_argument(
        "--precision", metavar="P", help="such as 32-true (default: bf16-mixed on a GPU that has it)"
    )
    recipe.add_argument(
        "--reward", dest="rewards", action="append", metavar="NAME[=WEIGHT]", help="add or reweight"
    )
    recipe.add_argument(
        "--set",
        dest="settings",
        action="append",
        metavar="STAGE.KEY=VALUE",
        help="such as stage2.trainer.max_steps=100",
    )
    recipe.add_argument("--until", metavar="STAGE", help="stop after this stage")


def _ask(ask: ArgumentParser) -> None:
    ask.add_argument("scene", type=Path, metavar="SCENE")
    ask.add_argument("--question", metavar="TEXT", help="default: what obstacles are around?")
    ask.add_argument(
        "--position", type=float, nargs=3, metavar=("X", "Y", "Z"), help="the head (default: mid-room)"
    )
    ask.add_argument(
        "--facing", type=float, metavar="DEGREES", help="anticlockwise from above, from the scene's +X"
    )
    _shared(ask)
