"""``wsncosim reproduce``."""

import importlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wsncosim.errors import InputError
from wsncosim.studies.claims import Claim
from wsncosim.studies.context import Context
from wsncosim.studies.papers import find_paper

_MARK = ".reproduction"


def reproduce(
    paper: str,
    out: str | Path,
    *,
    full: bool = False,
    max_seeds: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
) -> list[Claim]:
    """Run a paper's experiments, write its figures, claims and page into ``out``, and judge it.

    ``out`` must be new, or hold an earlier reproduction of the same paper in the same mode, whose
    runs are reused. ``overrides`` change the runs on ns-3, and ``max_seeds`` limits the seeds of
    each experiment. ``jobs`` and ``scheduler`` are as in ``wsncosim.sweep``.
    """
    if max_seeds is not None and max_seeds < 1:
        raise InputError("seeds: at least one is needed.")
    module, folder = importlib.import_module(find_paper(paper)), Path(out)
    mark = folder / f"{_MARK}-{paper.lower()}-{'full' if full else 'quick'}"
    if not mark.exists() and any(files for _, _, files in os.walk(folder)):
        raise InputError(
            f"{folder}: this folder holds something other than a "
            f"{'full' if full else 'quick'} reproduction of {paper}. Name another."
        )
    title = (module.__doc__ or paper).strip().splitlines()[0].removesuffix(".")
    options = {"overrides": overrides or {}, "max_seeds": max_seeds, "scheduler": scheduler}
    with Context.open(folder, title, full=full, jobs=jobs, **options) as context:
        mark.touch()
        module.reproduce(context)
    return context.claims
