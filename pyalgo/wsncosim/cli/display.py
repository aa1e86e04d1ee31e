"""What ``wsncosim run`` shows while it works, and when it is done."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wsncosim.motes import CONSUMERS
from wsncosim.runner.api import Progress
from wsncosim.traces.run import Run

_REDRAW_S = 0.1
_MAX_TASK_FIGURES = 6
_JOULES = {
    "Joules after the set-up (task_energy_j)": "task_energy_j",
    "  for the agents' own traffic": "awake_energy_j",
    "  at the hungriest node": "max_task_energy_j",
    "Joules for the set-up": "setup_energy_j",
}


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """Yield a function that draws progress, if there is a terminal to draw on.

    It draws only when called, never from a thread, so that it leaves a debugger's prompt alone.
    """
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as rich
    from rich.console import Console

    bar = rich.Progress(
        rich.TextColumn("{task.description}"),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    tasks: dict[str, rich.TaskID] = {}
    drawn = 0.0

    def draw(backend: str, seconds: float, share: float | None) -> None:
        nonlocal drawn
        if time.monotonic() - drawn < _REDRAW_S:
            return
        drawn = time.monotonic()
        if backend not in tasks:
            tasks[backend] = bar.add_task("", total=None if share is None else 1.0)
        description = f"{backend}: {seconds:,.0f} s simulated"
        bar.update(tasks[backend], description=description, completed=share, refresh=True)

    with bar:
        bar.console.show_cursor()
        yield draw


def print_run(run: Run) -> None:
    """Print the short table with which a run ends."""
    summary, metrics, scenario = run.summary, run.metrics, run.scenario
    backend, nodes = scenario["radio"]["backend"], len(summary["results"])
    print(
        f"{scenario['name']}: {Path(scenario['algorithm']['name']).name} on "
        f"{nodes:,} node{'s' * (nodes > 1)}, "
        f"{run.duration_s:,.1f} s simulated, {metrics['frames']:,} frames\n"
    )
    levels = {"model": "model_packets", "ideal": "ideal_packets"}
    levels |= {"ns-3": "packets"} if backend == "ns3" else {}
    phases = ", ".join(summary["measured_phases"])
    _print_rows(
        [f"Packets ({phases})" if phases else "Packets", *levels],
        ["  busiest node", *(_count(metrics[f"max_{key}"]) for key in levels.values())],
        ["  total", *(_count(metrics[key]) for key in levels.values())],
    )
    _print_rows(*([meaning, _figure(metrics[name])] for meaning, name in _JOULES.items()))
    shares = {"values delivered": metrics["delivery"], "radio on": metrics["duty_cycle"]}
    shown = [*summary["task_metrics"][:_MAX_TASK_FIGURES], "first_death_s", "partition_s"]
    shown += ["lifetime_s"] * (metrics["first_death_s"] is None)
    shown += [f"{name}_energy_j" for name in CONSUMERS if run.platform]
    _print_rows(
        *([name, f"{share:.2%}"] for name, share in shares.items() if share is not None),
        *(
            [name, _figure(metrics[name])]
            for name in dict.fromkeys(shown)
            if metrics[name] is not None
        ),
    )
    for note in summary["notes"]:
        print(note)
    print(f"Stored in {run.path}")


def _count(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}"


def _figure(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    return f"{value!s:.60}"


def aligned(rows: Sequence[Sequence[str]], names: int = 1) -> list[str]:
    """Return the lines of a table: ``names`` columns flush left, and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f"{'<' if n < names else '>'}{width}" for n, width in enumerate(widths)]
    return ["   ".join(map(format, row, specs)) for row in rows]


def _print_rows(*rows: Sequence[str]) -> None:
    print(*aligned(rows), "", sep="\n")
