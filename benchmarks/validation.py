"""Score a checkpoint on bare, simulated scans of every kind: python benchmarks/validation.py [CHECKPOINT]"""

import argparse
from collections import defaultdict

import numpy as np

import sparse_convonet as scn
from sparse_convonet.evaluation.simulated import cases

COLUMNS = "f_score", "precision", "recall", "facing"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", nargs="?")
    model, groups = scn.load_model(parser.parse_args().checkpoint), defaultdict(list)
    for case in cases():
        try:
            scores = case.scores(scn.reconstruct(case.given.points, model))
        except scn.InputError:
            scores = dict.fromkeys(COLUMNS, 0)
        for group in (0, case.scene), (1, case.scanner), (2, "all"):
            groups[group].append([scores[column] for column in COLUMNS])
    print("| Scene or scanner | Scans | F-score | Precision | Recall | Facing the air |\n" + "| --- " * 6 + "|")
    for (_, name), rows in sorted(groups.items()):
        print(f"| {name} | {len(rows)} |", *(f"{mean:.3f} |" for mean in np.mean(rows, axis=0)))
