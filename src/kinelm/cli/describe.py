"""`kinelm describe`: questions about a group of people."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from kinelm.cli.arguments import body_files
from kinelm.errors import KineLMError
from kinelm.importing import importing

_READING = ("fps", "layout", "units", "up", "floor", "joint_map")


def add_arguments(command: ArgumentParser) -> None:
    add = command.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="BVH files and keypoint arrays, or one video")
    add(
        "--question", dest="questions", action="append", required=True, metavar="TEXT", help="may be repeated"
    )
    add("--model", required=True, metavar="DIR", help="from `kinelm recipe groups` or `llammo`")
    add("--out", type=Path, default=Path("out/describe"), metavar="DIR", help="default: out/describe")
    add("--names", metavar="A,B", help="for the people, in order (default: file names, or P1, P2 and so on)")
    add("--start", type=float, metavar="SECONDS", help="look only at the time from here")
    add("--end", type=float, metavar="SECONDS", help="and up to here")
    add("--video", type=Path, metavar="F", help="a video that starts with the keypoints")
    add("--device", help="cpu or cuda (default: cuda if there is one)")
    add = command.add_argument_group("keypoint arrays").add_argument
    add("--fps", type=float, help="frames per second of arrays")
    add("--layout", help="body13, kinelm, smpl22, smpl24, coco17 or h36m17")
    body_files(command)
    add = command.add_argument_group("video alone").add_argument
    add("--detector", metavar="MODEL", help="a transformers object detector")
    add("--pose-model", metavar="MODEL", help="a ViTPose model")


def run(files: list[Path], questions: list[str], model: str, out: Path, **options: Any) -> None:
    with importing():
        from kinelm.cli.commands import load_model
        from kinelm.data.groups.batches import view_of
        from kinelm.data.groups.pose_estimation import TopDownEstimator
        from kinelm.data.importers.groups import VIDEOS
        from kinelm.inference.describing import check_posable, describe
        from kinelm.io.keypoints import Reading, read_group
        from kinelm.io.video import read_video

    video_alone = len(files) == 1 and files[0].suffix.lower() in VIDEOS
    for option in options.keys() & (
        (*_READING, "names", "video") if video_alone else ("detector", "pose_model")
    ):
        raise KineLMError(f"--{option.replace('_', '-')} does not apply to {files[0].name}.")

    def taken(*keys: str) -> dict[str, Any]:
        return {key: options.pop(key) for key in keys if key in options}

    if video_alone:
        group, options["video"] = None, read_video(files[0])
    else:
        names = [name.strip() for name in options.pop("names").split(",")] if "names" in options else None
        group = read_group(files, Reading(**taken(*_READING)), names)
        options["video"] = read_video(options["video"]) if "video" in options else None
    loaded = load_model(model, options.pop("device", None))
    if models := taken("detector", "pose_model"):
        check_posable(view_of(loaded), options["video"])
        options["estimator"] = TopDownEstimator(**models)
    described = describe(loaded, group, questions, **options)
    described.save(out)
    print(f"People: {', '.join(described.group.names)}")
    for question, answer in zip(described.questions, described.answers, strict=True):
        print(f"{question}\n  {answer}")
    print(f"Open {out / 'index.html'}")
