"""One node of a two-node job on loopback. Runs a list of command lines, and records the weights after each."""

import json
import sys
from pathlib import Path

from lightning.pytorch import Callback


class Stop(Exception):
    pass


class StopAt(Callback):
    """Ends a run with no clean-up, in the middle of an optimiser step."""

    def __init__(self, batch: int):
        self.batch = batch

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        if batch_idx == self.batch:
            raise Stop


def main(jobs, result):
    import two_nodes

    from kinelm.training.evaluation import fingerprint
    from kinelm.training.launch import launch

    found = {}
    for name, arguments in json.loads(Path(jobs).read_text()).items():
        try:
            trainer = launch(
                [*arguments, "--trainer.num_nodes=2", "--trainer.devices=1", "--trainer.strategy=ddp"]
            )
            found[name] = {"weights": fingerprint(trainer.lightning_module), "processes": trainer.world_size}
        except two_nodes.Stop:
            found[name] = "stopped"
    Path(result).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
