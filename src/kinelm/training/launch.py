"""`fit`, `validate`, `test` and `predict`: LightningCLI with a run folder that is safe to kill and to reuse."""

import itertools
import logging
import signal
import sys
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import torch
import yaml
from jsonargparse import get_loader, set_loader
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.callbacks import Callback, ProgressBar, TQDMProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities import rank_zero_info, rank_zero_warn
from lightning.pytorch.utilities.exceptions import SIGTERMException

from kinelm import saving
from kinelm.component import Component
from kinelm.errors import KineLMError
from kinelm.files import staged
from kinelm.models.assembly import check_fit, check_tokenizer
from kinelm.precision import default_precision
from kinelm.training.configs import LAST
from kinelm.training.evaluation import Evaluation
from kinelm.training.runs import LastCheckpoint, TableLogger

_PARSER_MODE = "kinelm"


def _load_value(text: str) -> Any:
    """YAML, except that on a command line `None` is null too.

    jsonargparse hands a nested override down as Python's text for its value, and so turns null into "None".
    """

    def restored(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: restored(value) for key, value in node.items()}
        if isinstance(node, list):
            return [restored(value) for value in node]
        return None if node == "None" else node

    value = get_loader("yaml")(text)
    return value if "\n" in text else restored(value)


set_loader(_PARSER_MODE, _load_value, (yaml.YAMLError,))


class _SaveConfig(Callback):
    def __init__(self, configuration: dict[str, Any]) -> None:
        self.configuration = configuration

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.is_global_zero and not getattr(trainer, "fast_dev_run", False):
            with staged(Path(trainer.default_root_dir, "config.yaml")) as scratch:
                scratch.write_text(yaml.safe_dump(self.configuration, sort_keys=False), encoding="utf-8")


class _CLI(LightningCLI):
    def __init__(self, arguments: list[str]) -> None:
        self.chosen = arguments[0]
        options = {"parser_mode": _PARSER_MODE}
        # Without a usage line of ours, a mistake would come after a hundred lines of options.
        usage = f"kinelm {self.chosen} --config FILE [--config FILE ...] [--KEY VALUE ...]"
        super().__init__(
            Component,
            LightningDataModule,
            subclass_mode_model=True,
            subclass_mode_data=True,
            save_config_callback=None,
            load_from_checkpoint_support=False,
            seed_everything_default=0,
            trainer_defaults={
                "default_root_dir": "runs/fit",
                "num_sanity_val_steps": 0,
                "enable_model_summary": False,
            },
            parser_kwargs={"prog": "kinelm", self.chosen: options | {"usage": usage}} | options,
            args=arguments,
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        """The chosen one alone, since each one's parser takes time to build."""
        return {self.chosen: LightningCLI.subcommands()[self.chosen]}

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_lightning_class_args(Evaluation, "evaluation")
        parser.add_lightning_class_args(LastCheckpoint, "checkpoint")

    def _parse_ckpt_path(self) -> None:
        """Our checkpoints hold no Lightning hyperparameters, and `after_instantiate_classes` checks them."""

    def before_instantiate_classes(self) -> None:
        config = self.config[str(self.subcommand)]
        folder = Path(config.trainer.default_root_dir)
        if config.ckpt_path is None and (folder / LAST).exists():
            if self.subcommand == "fit":
                names = (folder / f"version_{number}" for number in itertools.count(1))
                config.trainer.default_root_dir = str(
                    next(name for name in names if not (name / LAST).exists())
                )
                rank_zero_info(
                    f"{folder} holds a run, so this one goes to {config.trainer.default_root_dir}. "
                    f"To resume that one instead, add --ckpt_path {folder / LAST}."
                )
            else:
                config.ckpt_path = str(folder / LAST)
                if others := sorted(folder.glob(f"version_*/{LAST}")):
                    raise KineLMError(
                        f"{folder} holds several runs. Choose with --ckpt_path {folder / LAST} or {others[-1]}."
                    )
        elif config.ckpt_path == "last":
            config.ckpt_path = str(folder / LAST)
            # So one command both starts a job and resumes it after a scheduler has stopped it.
            if self.subcommand == "fit" and not (folder / LAST).exists():
                rank_zero_info(f"{folder} has no {LAST} yet, so the run starts from the beginning.")
                config.ckpt_path = None
        config.weights_only = True
        if self.subcommand == "predict":
            config.return_predictions = False
        elif self.subcommand != "fit":
            config.verbose = False

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        config, built = self.config[str(self.subcommand)], self.config_init[str(self.subcommand)]
        dumped = yaml.safe_load(self._parser(self.subcommand).dump(config, format="yaml", skip_none=False))
        configuration = {
            key: value
            for key, value in dumped.items()
            if key not in self._subcommand_method_arguments[str(self.subcommand)]
        }
        built.evaluation.configuration = configuration
        given = built.trainer.callbacks or []
        callbacks = [
            *(given if isinstance(given, list) else [given]),
            _SaveConfig(configuration),
            built.evaluation,
        ]
        if built.trainer.enable_checkpointing is not False:
            callbacks.append(built.checkpoint)
        if built.trainer.enable_progress_bar is not False and not any(
            isinstance(c, ProgressBar) for c in callbacks
        ):
            callbacks.append(TQDMProgressBar(refresh_rate=5))
        settings: dict[str, Any] = dict(built.trainer) | {"callbacks": callbacks}
        if settings["logger"] in (None, True):
            settings["logger"] = self.subcommand == "fit" and TableLogger(settings["default_root_dir"])
        on_gpu = torch.cuda.is_available() and settings["accelerator"] in ("auto", "gpu", "cuda")
        settings["precision"] = settings["precision"] or default_precision(
            torch.device("cuda" if on_gpu else "cpu")
        )
        return self.trainer_class(**settings)

    def after_instantiate_classes(self) -> None:
        path = self.config[str(self.subcommand)].ckpt_path
        if path is None and self.subcommand != "fit" and not self.model.product().trained_on:
            raise KineLMError(
                f"There is no trained model to {self.subcommand}. Run `kinelm fit` first, or give --ckpt_path."
            )
        if path is None and self.subcommand != "fit" and self.trainer.max_steps > 0:
            rank_zero_warn(
                f"{self.trainer.default_root_dir} has no {LAST}, so this is the model before that stage."
            )
        if path is not None and not Path(path).is_dir():
            saved = saving.read_checkpoint(Path(path))["state_dict"]
            for key, codes in self.model.state_dict().items():
                if key.endswith("tokenizer.quantizer.vectors") and key in saved and codes.any():
                    check_tokenizer(self.model.product().tokenizer, saved[key], str(path))
            check_fit("model", self.model.state_dict(), saved, str(path))

    def _run_subcommand(self, subcommand: str) -> None:
        handler = signal.getsignal(signal.SIGINT)
        try:
            try:
                super()._run_subcommand(subcommand)
            except SIGTERMException:
                # Lightning would exit with zero, as if the run were finished.
                print(f"kinelm: stopped by SIGTERM. {self._how_to_resume()}".strip(), file=sys.stderr)
                sys.exit(128 + signal.SIGTERM)
            except SystemExit as stop:
                if not isinstance(stop.__context__, KeyboardInterrupt):
                    raise
                # Lightning answers Ctrl-C by ignoring any further one, and exiting as if it had failed.
                signal.signal(signal.SIGINT, handler)
                raise KeyboardInterrupt from None
        except (KeyboardInterrupt, OSError) as error:
            if advice := self._how_to_resume():
                error.add_note(advice)
            raise

    def _how_to_resume(self) -> str:
        last = Path(self.trainer.default_root_dir, LAST)
        if self.subcommand != "fit" or not last.exists():
            return ""
        return f"To carry on: kinelm fit --config {last.with_name('config.yaml')} --ckpt_path last"


class _ParsingOnly(_CLI):
    def _skip(self, *arguments: Any, **options: Any) -> None:
        """Nothing is built or run."""

    _set_seed = before_instantiate_classes = instantiate_classes = _skip
    after_instantiate_classes = _run_subcommand = _skip


def parse(arguments: list[str]) -> Any:
    """A command line's settings. A mistake in them ends the program as it would in `launch`."""
    _quieten()
    return _ParsingOnly(arguments).config[arguments[0]]


def launch(arguments: list[str]) -> Trainer:
    """Run a subcommand, given as on the command line."""
    _quieten()
    return _CLI(arguments).trainer


@cache
def _drop_tips() -> None:
    """Lightning advertises its cloud services at every start."""
    logging.getLogger("lightning.pytorch.utilities.rank_zero").addFilter(
        lambda record: "Tip:" not in record.getMessage()
    )


def _quieten() -> None:
    for noise in (
        "LightningCLI's args parameter",
        ".*does not have many workers",
        ".*is not resumable",
        r"Found \d+ module.* in eval mode",
        ".*sync_dist=True",
        ".*LeafSpec",
        "Total length of `list` across ranks is zero",  # A corpus without a val split.
    ):
        warnings.filterwarnings("ignore", noise)
    _drop_tips()
