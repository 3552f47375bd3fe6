"""Make checkpoints the package's own, in float16: python tools/ship_weights.py out/shipped/last.safetensors

Several checkpoints of one run are averaged, which steadies their answers on ambiguous scans.
"""

import sys
from pathlib import Path

import torch

from sparse_convonet.models import Checkpoint
from sparse_convonet.models.checkpoint import SHIPPED

if __name__ == "__main__":
    *earlier, trained = (Checkpoint.read(Path(path)) for path in sys.argv[1:])
    all_weights = [checkpoint.weights for checkpoint in (*earlier, trained)]
    halved = {name: torch.stack([weights[name] for weights in all_weights]).mean(0).half() for name in trained.weights}
    Checkpoint(trained.config, halved, trained.run).write(
        Path(__file__).parents[1] / "sparse_convonet/models" / SHIPPED.name
    )
