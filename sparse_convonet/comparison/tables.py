"""A comparison's tables, in Markdown and LaTeX."""

import re
from collections.abc import Callable
from typing import Any

Results = dict[str, dict[str, Any]]
Row = tuple[str, dict[str, Any]]
SCORES = {"iou": "IoU", "chamfer_l1": "Chamfer-L1", "normal_consistency": "normals", "f_score": "F-score"}
COSTS = {
    "seconds": ("s a scene", "{:.2f}"),
    "peak_memory_mb": ("peak MB", "{:,.0f}"),
    "parameters": ("parameters", "{:,}"),
    "scenes_seen": ("scenes seen", "{:,.0f}"),
    "distinct_scenes_seen": ("distinct", "{:,.0f}"),
}
LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}


def table(results: Results) -> str:
    """Of the methods, in Markdown."""
    return markdown(list(results.items()))


def by_class(results: Results) -> list[Row]:
    classes = sorted({name for result in results.values() for name in result["classes"]})
    return [(f"{name}: {method}", result["classes"][name]) for name in classes for method, result in results.items()]


def markdown(rows: list[Row]) -> str:
    head, *body = _cells(rows, lambda name: f"`{re.sub(r'[|`]', '?', name)}`", " ± ")
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (head, ["---", *["---:"] * len(head[1:])], *body))


def latex(rows: list[Row]) -> str:
    """For the booktabs package."""
    cells = _cells(rows, lambda name: f"\\texttt{{{name.translate(str.maketrans(LATEX))}}}", r" $\pm$ ")
    head, *body = (" & ".join(line) + r" \\" for line in cells)
    start = f"\\begin{{tabular}}{{l{'r' * len(cells[0][1:])}}}"
    return "\n".join([start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def _cells(rows: list[Row], quoted: Callable[[str], str], plus_minus: str) -> list[list[str]]:
    """The titles and the rows, with the spread over seeds where there is one."""
    costs = {key: column for key, column in COSTS.items() if any(key in result for _, result in rows)}
    lines = [["method", *SCORES.values(), *(title for title, _ in costs.values())]]
    for name, result in rows:
        parts = [result, result["spread"]] if "spread" in result else [result]
        scores = (plus_minus.join(f"{part[key]:.3f}" for part in parts) for key in SCORES)
        lines.append(
            [quoted(name), *scores, *(costs[key][1].format(result[key]) if key in result else "" for key in costs)]
        )
    return lines
