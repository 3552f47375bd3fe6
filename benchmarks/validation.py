"""Score a checkpoint on bare, simulated scans of every kind.

python benchmarks/validation.py [CHECKPOINT] [--without planes compass.planes]
"""

import argparse
from collections import defaultdict

import numpy as np

import sparse_convonet as scn
from sparse_convonet.evaluation.simulated import cases

COLUMNS = {"f_score": "F-score", "precision": "Precision", "recall": "Recall", "facing": "Facing", "far": "Far field"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkpoint", nargs="?")
    parser.add_argument("--without", nargs="+", choices=("planes", "compass.planes"), default=(), help="zero these")
    options = parser.parse_args()
    model, groups = scn.load_model(options.checkpoint), defaultdict(list)
    for planes in options.without:
        model.get_parameter(f"{planes}.read.weight").zero_()
    for case in cases():
        try:
            mesh, field = scn.reconstruct(case.given.points, model, with_field=True)
            scores = case.scores(mesh) | {"far": case.far_field(field)}
        except scn.InputError:
            scores = dict.fromkeys(COLUMNS, 0)
        for group in (0, case.scene), (1, case.scanner), (2, "all"):
            groups[group].append([scores[column] for column in COLUMNS])
    print("| Scene or scanner | Scans |", " | ".join(COLUMNS.values()), "|\n" + "| --- " * (2 + len(COLUMNS)) + "|")
    for (_, name), rows in sorted(groups.items()):
        print(f"| {name} | {len(rows)} |", *(f"{mean:.3f} |" for mean in np.nanmean(rows, axis=0)))
