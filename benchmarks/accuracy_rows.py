"""What accuracy.py compares: each row's training stages, and the claims that the rows test."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Stage:
    """One `kinelm fit`. Rows that name the same stage share it.

    Attributes:
        configs: Files under configs/, in the order of their `--config` options.
        share: Of a method's budget.
        most_steps: Where a method has nothing more to learn, it stops early.
        phases: Settings in steps, as shares of the run.
        like: A stage whose steps cost as much or a little more. Its count is taken, so that both train equally.
    """

    configs: tuple[str, ...]
    share: float = 1.0
    most_steps: int | None = None
    phases: dict[str, float] = field(default_factory=lambda: {"warmup_steps": 0.05})
    like: str | None = None


@dataclass(frozen=True)
class Row:
    """A method. Its model is the last stage's checkpoint, or what the configuration `joined` builds.

    Attributes:
        parent: For an ablation, the row that it changes.
        absent: Why this recipe and corpus cannot give the row.
        without: Inputs that the model could read, but is not given when it is scored.
    """

    title: str
    stages: tuple[str, ...] = ()
    joined: str | None = None
    parent: str | None = None
    absent: str | None = None
    without: tuple[str, ...] = ()


#: The share of Stage II in the paper's method. GRPO has the rest.
_SFT = 0.8
_STAGE2, _STAGE3 = ("small/stage2", "comparisons/paper"), ("small/stage3", "comparisons/paper-grpo")
_OURS = ("ours-stage2", "ours-tracker", "ours-pathfinder")
_CHANGES = {
    "no-scene": "No scene",
    "no-spatial-reasoning": "No spatial reasoning",
    "no-pretraining": "No spatial pretraining",
    "separate-past-future": "Separate past and future",
    "separate-motion-text": "Separate motion and text",
}
_REWARDS = {f"no-{name}-reward": f"No {name} reward" for name in ("motion", "text", "matching")}


def _baseline(name, **settings):
    return Stage(("comparisons/data", f"comparisons/{name}"), **settings)


STAGES = {
    **{name: _baseline(name) for name in ("recurrent", "fiction", "uniegomotion")},
    "mean-pose": _baseline("mean-pose", most_steps=200),
    "nearest": _baseline("nearest", most_steps=300),
    "zero-shot": _baseline("zero-shot", share=0, most_steps=8, phases={}),
    "egolm": Stage(("small/stage2", "comparisons/egolm")),
    "paper": Stage(_STAGE2, _SFT),
    "paper-grpo": Stage(_STAGE3, 1 - _SFT),
    "ours-stage2": Stage(("small/stage2",), 0.5),
    "ours-tracker": _baseline("ours-tracker", share=0.35),
    "ours-pathfinder": Stage(
        ("small/pathfinder",), 0.15, phases={"warmup_steps": 0.05, "sharing_steps": 0.33}
    ),
    "no-pretraining-stage1": Stage(("small/stage1", "ablations/no-pretraining-stage1"), 0, 1),
    **{
        name: Stage((*_STAGE2, f"ablations/{name}"), _SFT, like=None if "separate" in name else "paper")
        for name in _CHANGES
    },
    **{name: Stage((*_STAGE3, f"ablations/{name}"), 1 - _SFT, like="paper-grpo") for name in _REWARDS},
}

ROWS = {
    "mean-pose": Row("Mean pose", ("mean-pose",)),
    "recurrent": Row("Recurrent regressor", ("recurrent",)),
    "hold-still": Row("Hold still", ("recurrent",), "comparisons/hold-still"),
    "constant-velocity": Row("Constant velocity", ("recurrent",), "comparisons/constant-velocity"),
    "three-velocities": Row(
        "Damped, constant or no velocity", ("recurrent",), "comparisons/three-velocities"
    ),
    "nearest": Row("Nearest neighbour", ("nearest",)),
    "zero-shot": Row("Zero-shot narrator", ("zero-shot",)),
    "fiction": Row("FIction", ("fiction",)),
    "uniegomotion": Row("UniEgoMotion", ("uniegomotion",)),
    "egolm": Row("EgoLM", ("egolm",)),
    "egolm-true-past": Row("EgoLM, true past", ("egolm",), "comparisons/egolm-true-past"),
    "paper": Row("Ego3DLM, Stage II", ("paper",)),
    "paper-grpo": Row("Ego3DLM", ("paper", "paper-grpo")),
    "ours": Row("KineLM", _OURS, "comparisons/ours"),
    "ours-no-scene": Row("KineLM, scene withheld", _OURS, "comparisons/ours", without=("scene",)),
    **{
        name: Row(title, (*["no-pretraining-stage1"] * (name == "no-pretraining"), name), parent="paper")
        for name, title in _CHANGES.items()
    },
    "no-semantic-pretraining": Row(
        "No semantic pretraining", parent="paper", absent="this recipe's Stage I has no semantic questions"
    ),
    **{name: Row(title, ("paper", name), parent="paper-grpo") for name, title in _REWARDS.items()},
    "no-format-reward": Row(
        "No format reward", parent="paper-grpo", absent="constrained decoding makes that reward constant"
    ),
}

TRACKING, FORECAST, LONG = "world/tracking/JPE", "world/forecast/JPE", "long/world/forecast/JPE"
NARRATION, DESCRIPTION = "text/past/ROUGE-L", "text/future/ROUGE-L"
#: The figures that claims are about: their names, and whether more is better.
FIGURES = {
    TRACKING: ("tracking JPE", False),
    FORECAST: ("forecast JPE", False),
    LONG: ("10 s forecast JPE", False),
    NARRATION: ("narration ROUGE-L", True),
    DESCRIPTION: ("future text ROUGE-L", True),
    "alignment/future/d_pp": ("future d_pp", False),
}

#: The paper's table, the row that is better there, the row that it beats, and in what.
FINDINGS = (
    *(
        ("1", "paper-grpo", rival, key)
        for rival in ("fiction", "uniegomotion", "egolm")
        for key in (TRACKING, FORECAST)
    ),
    ("1", "paper-grpo", "egolm", NARRATION),
    ("1", "paper-grpo", "zero-shot", DESCRIPTION),
    ("3", "paper", "no-scene", FORECAST),
    ("3", "paper", "no-pretraining", FORECAST),
    ("3", "paper", "no-spatial-reasoning", FORECAST),
    ("3", "paper", "no-spatial-reasoning", "alignment/future/d_pp"),
    ("4", "paper-grpo", "paper", FORECAST),
    ("4", "paper-grpo", "no-matching-reward", "alignment/future/d_pp"),
    ("B", "paper", "separate-motion-text", "alignment/future/d_pp"),
    ("C", "paper", "separate-past-future", TRACKING),
    ("C", "paper", "separate-past-future", FORECAST),
    ("D", "paper", "uniegomotion", LONG),
)
