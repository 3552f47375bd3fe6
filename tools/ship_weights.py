"""Make a checkpoint the package's own, in float16: python tools/ship_weights.py out/shipped/last.safetensors"""

import sys
from pathlib import Path

from sparse_convonet.models import Checkpoint
from sparse_convonet.models.checkpoint import SHIPPED

if __name__ == "__main__":
    trained = Checkpoint.read(Path(sys.argv[1]))
    halved = {name: weight.half() for name, weight in trained.weights.items()}
    Checkpoint(trained.config, halved, trained.run).write(
        Path(__file__).parents[1] / "sparse_convonet/models" / SHIPPED.name
    )
