"""What a paper's module works with. ``studies.papers`` has an example."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wsncosim.errors import AgentError, InputError
from wsncosim.plots.style import SIZE, save, style
from wsncosim.report import page
from wsncosim.studies import claims, grid
from wsncosim.studies.store import FAILURES
from wsncosim.studies.sweeping import FailedRunsWarning, sweep
from wsncosim.traces.folder import REPORT
from wsncosim.traces.run import Run

Value = TypeVar("Value")


@dataclass
class Context:
    """Runs a paper's experiments as sweeps, and gathers its figures and claims."""

    folder: Path
    #: Whether to use the paper's numbers of runs.
    full: bool = False
    jobs: int | None = None
    scheduler: Any = None
    #: The user's changes to the runs on ns-3.
    overrides: Mapping[str, Any] = field(default_factory=dict)
    max_seeds: int | None = None

    def __post_init__(self) -> None:
        self.claims: list[claims.Claim] = []
        self._blocks: list[str] = []
        self._section = "Runs"

    @classmethod
    @contextmanager
    def open(cls, folder: Path, title: str, **options: Any) -> Iterator[Self]:
        """Yield a context, and write its claims and its page into ``folder`` afterwards."""
        try:
            for part in ("figures", "tables"):
                (folder / part).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: it cannot be written: {error.strerror}.") from None
        yield (context := cls(folder, **options))
        context._write(title)

    def pick(self, quick: Value, full: Value) -> Value:
        """Return the value for the mode in use."""
        return full if self.full else quick

    def seeds(self, quick: int, full: int) -> int:
        """Return the number of seeds for the mode in use, within the user's limit."""
        return min(self.pick(quick, full), self.max_seeds or grid.MAX_RUNS)

    def runs(
        self,
        scenario: str,
        vary: grid.Vary | None = None,
        *,
        seeds: int | Iterable[int] = 1,
        overrides: Mapping[str, Any] | None = None,
        extract: Callable[[Run], Mapping[str, Any]] | None = None,
        records: bool = False,
        **functions: Any,
    ) -> pd.DataFrame:
        """Sweep as ``wsncosim.sweep`` does, and return a row for each run. A failure is an error.

        A row has the varied keys, ``seed``, the metrics, and the dict that ``extract(run)``
        returns. Runs keep their summary tables and, with ``records``, that one too.
        """
        fixed, settings = {"traces.level": "summary", **(overrides or {})}, {}
        labels = grid.combinations(vary or {})
        for values in labels:
            own = grid.overrides(vary or {}, values)
            ideal = (fixed | own).get("radio.backend") == "ideal"
            settings[grid.describe(values)] = fixed | ({} if ideal else dict(self.overrides)) | own
        name = hashlib.sha256(repr((scenario, settings, list(functions))).encode()).hexdigest()[:8]
        folder = self.folder / "sweeps" / f"{Path(scenario).stem}-{name}"
        with warnings.catch_warnings(action="ignore", category=FailedRunsWarning):
            done = sweep(
                scenario,
                folder,
                vary={"setting": settings},
                seeds=range(1, seeds + 1) if isinstance(seeds, int) else seeds,
                overrides={"name": self._section},
                jobs=self.jobs,
                scheduler=self.scheduler,
                traces=records,
                report=False,
                force=True,
                **functions,
            )
        for setting, seed, reason in done.failed.to_numpy():
            raise AgentError(
                f"{self._section}: the run with {setting}, seed={seed} failed: {reason} "
                f"See {folder / FAILURES}. The same command resumes."
            )
        by_text, rows = dict(zip(settings, labels, strict=True)), []
        for number, row in enumerate(
            done.results.drop(columns=["status", "reason"]).to_dict("records")
        ):
            label: dict[Any, Any] = by_text[row.pop("setting")]
            rows.append({**label, **row, **(extract(done.run(number)) if extract else {}), **label})
        return pd.DataFrame(rows)

    def section(self, title: str) -> None:
        """Start an experiment: its title heads a part of the page, and labels the progress bar."""
        self._section = title
        self._blocks.append(page.heading(title))

    def note(self, text: str) -> None:
        """Add a paragraph to the page, for example to say that the data is generated."""
        self._blocks.append(page.paragraph(text))

    @contextmanager
    def figure(
        self, name: str, caption: str, rows: int = 1, columns: int = 1, **options: Any
    ) -> Iterator[list[Axes]]:
        """Yield a new figure's axes, row by row; then add it to the page and to ``figures/``.

        ``options``, such as ``sharey=True``, go to Matplotlib's ``subplots``.
        """
        size = (SIZE[0] * (1 + (columns - 1) * 0.4), SIZE[1] * (1 + (rows - 1) * 0.7))
        with style():
            figure = Figure(figsize=size, layout="constrained")
            yield list(figure.subplots(rows, columns, squeeze=False, **options).flat)
        save(figure, self.folder / "figures" / f"{name}.png")
        self._blocks.append(page.image(figure, caption))

    def table(self, name: str, caption: str, frame: pd.DataFrame) -> None:
        """Add a table, with any named index as columns, to the page and to ``tables/``."""
        flat = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
        flat.to_csv(self.folder / "tables" / f"{name}.csv", index=False)
        self._blocks += [page.paragraph(caption), page.table(flat)]

    def claim(
        self,
        text: str,
        *,
        paper: claims.Figure | str | None = None,
        ideal: claims.Figure | None = None,
        ns3: claims.Figure | None = None,
        improved: claims.Figure | None = None,
        holds: claims.Test,
        roughly: claims.Test | None = None,
        show: str = "{:.3g}",
    ) -> claims.Claim:
        """State a claim. ``text`` should name the threshold, so that a reader can check it.

        ``holds``, and failing that ``roughly``, is applied to each figure of ours that is given.
        The verdict is "holds", "holds roughly", "fails" or, for NaN, "undecided", and names any
        column that differs. A figure may be a tuple, whose numbers become the arguments of the
        tests and of ``show``: ``ideal=(0.1, 0.3), holds=lambda a, b: a < b, show="{:.0%}"`` or
        ``show="{:.2f} against {:.2f}"``. ``paper`` may be text, such as "plot only".
        """
        self.claims.append(claims.judge(text, paper, (ideal, ns3, improved), holds, roughly, show))
        return self.claims[-1]

    def _write(self, title: str) -> None:
        stored = {"title": title, "full": self.full, "max_seeds": self.max_seeds}
        stored |= {"overrides": dict(self.overrides), "claims": [asdict(c) for c in self.claims]}
        (self.folder / "claims.json").write_text(
            json.dumps(stored, indent=1, default=str), encoding="utf-8"
        )
        (self.folder / "claims.md").write_text(claims.markdown(self.claims), encoding="utf-8")
        table = pd.DataFrame(map(astuple, self.claims), columns=list(claims.HEADINGS))
        mode = self.pick(
            "Quick mode: fewer runs than in the paper.", "The paper's numbers of runs."
        )
        mode += f" At most {self.max_seeds} seeds." * bool(self.max_seeds)
        mode += f" On ns-3: {grid.describe(self.overrides)}." * bool(self.overrides)
        blocks = [page.heading("Claims"), page.table(table), *self._blocks]
        page.write_page(self.folder / REPORT, title, blocks, mode)
