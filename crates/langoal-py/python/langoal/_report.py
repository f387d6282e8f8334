"""Scores, tables and figures across seeds."""

import json
import operator
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _native

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Report:
    """It prints as its tables.

    Attributes:
        text: The tables in Markdown.
        groups: A dictionary for each setting, as `langoal report --json` gives them. A figure across seeds has `mean`,
            `std` and `n`, as in `groups[0]["final"]["reward"]["mean"]`.
    """

    text: str
    groups: list[dict[str, Any]] = field(repr=False)

    def __str__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        return self.text


def report(
    paths: _Path | Iterable[_Path],
    *,
    labels: Mapping[str, str] | Mapping[_Path, str] | None = None,
    html: _Path | None = None,
    svg: _Path | None = None,
    csv: _Path | None = None,
    figures: _Path | None = None,
    save: _Path | None = None,
    budget: int | None = None,
) -> Report:
    """Averages the seeds of each setting, as the program's `report` does.

    Args:
        paths: Runs, folders of runs, saved results, or the `stats.jsonl` of other Crafter agents.
        labels: Names of up to 80 characters. Each key is a setting as the report would name it, or a folder of runs.
        html: A file for one page with all tables and figures.
        svg: A file for one picture of the learning curves and the achievements.
        csv: A folder for each table, and the points of the curves.
        figures: A folder for each figure as an SVG file.
        save: A file for compact results, from which the same report can be drawn.
        budget: The step budget of episodes that come with no `config.toml`.
    """
    if not (labels is None or isinstance(labels, Mapping)):
        raise TypeError("labels must map settings or folders to their names")
    if budget is not None and not 0 < operator.index(budget) < 2**64:
        raise ValueError(f"budget must be a number of steps above 0, not {budget}")
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    names = [(os.fspath(key), name) for key, name in (labels or {}).items()]
    text, data = _native.report(listed, names, [html, svg, csv, figures, save], budget)
    parts = json.loads(data)
    for warning in parts["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return Report(text, parts["groups"])
