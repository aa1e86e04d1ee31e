"""Several runs side by side, as text or as a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from wsncosim import analysis, plots
from wsncosim.analysis.break_even import AGGREGATION, PROCESSOR_W, RAW
from wsncosim.analysis.cautions import cautions
from wsncosim.analysis.models import can_cross_validate
from wsncosim.analysis.wording import number, quantity
from wsncosim.errors import InputError
from wsncosim.plots.task import quality_curve
from wsncosim.report import page
from wsncosim.report.findings import comparison_findings
from wsncosim.report.run_report import scores_table
from wsncosim.traces.run import Run

#: More runs than this are rows of a table, not columns.
_MAX_COLUMNS = 6
_MAX_CELL = 32


@dataclass
class Comparison:
    """All that can be said of some runs together. The first is the baseline.

    ``phase`` compares that phase alone. ``processor_w`` is what a busy processor draws beyond an
    idle one.

    >>> runs = [wsncosim.load(f"traces/v1/{name}") for name in ("collect", "failure")]
    >>> Comparison(runs).write("comparison.html").name
    'comparison.html'
    """

    runs: Sequence[Run]
    phase: str | None = None
    processor_w: float = PROCESSOR_W

    @cached_property
    def table(self) -> pd.DataFrame:
        return analysis.compare(self.runs, phase=self.phase, processor_w=self.processor_w)

    @property
    def scope(self) -> str:
        return f"In the phase '{self.phase}'" if self.phase else "After the set-up"

    def findings(self) -> list[str]:
        table = self.table
        if self.phase:
            table = table.assign(task_duration_s=table["phase_duration_s"])
        return [*comparison_findings(table, self.processor_w), *cautions(table.to_dict("records"))]

    def side_by_side(self) -> Iterator[pd.DataFrame]:
        """Yield the settings that differ and the figures, as tables of text."""
        settings = analysis.differences(self.runs).T.rename_axis("run")
        for title, table in (("setting", settings), ("figure", self.table)):
            if len(table.columns):
                cells = table.astype(object).map(_cell)
                yield cells if len(cells) > _MAX_COLUMNS else cells.T.rename_axis(title)

    @cached_property
    def break_even(self) -> pd.DataFrame | str | None:
        """PCA's break-even, or why these runs of raw collection and aggregation do not give it."""
        if {run.scenario["algorithm"]["name"] for run in self.runs} != {RAW, AGGREGATION}:
            return None
        try:
            return analysis.pca_break_even(self.runs).rename_axis("at the")
        except InputError as error:
            return str(error)

    @cached_property
    def scores(self) -> pd.DataFrame | None:
        """The energy models on each run, with the fitted one fitted to the other runs."""
        if not can_cross_validate(self.runs):
            return None
        names = dict(enumerate(self.table.index))
        return analysis.cross_validate(self.runs).rename(index=names, level="run")

    def fitted_prices(self) -> str:
        model = analysis.fit_packet_model(self.runs)
        return (
            f"Fitted to all runs, a packet costs {quantity(model.sent_j, 'J')} to send and "
            f"{quantity(model.received_j, 'J')} to receive, plus {quantity(model.byte_j, 'J')} a "
            f"byte, on top of a standing {quantity(model.standing_w, 'W')}. In the table, which is "
            "for whole runs, each run's 'fitted' has seen only the other runs."
        )

    def write(self, path: str | Path) -> Path:
        """Write the comparison as a page."""
        target = page.checked_target(path)
        return page.write_page(target, "Runs compared", list(self._blocks()), self.scope)

    def _blocks(self) -> Iterator[str]:
        yield page.bullets(self.findings(), lead=True)
        for table in self.side_by_side():
            yield page.table(table.reset_index(allow_duplicates=True))
        yield page.heading("Where the energy went")
        yield page.image(plots.run_causes(self.runs, self.phase), f"{self.scope}, by cause.")
        if any(quality_curve(run) is not None for run in self.runs):
            yield page.heading("Quality against energy")
            yield page.image(plots.quality(self.runs), "Each run's progress, or its end.")
        if self.break_even is not None:
            yield page.heading("Where aggregation stops paying")
            if isinstance(self.break_even, str):
                yield page.paragraph(self.break_even)
            else:
                yield page.paragraph(BREAK_EVEN_LEGEND)
                yield page.table(self.break_even.reset_index())
                yield page.image(plots.pca_costs(self.runs), "An epoch of monitoring.")
        if self.scores is not None:
            yield page.heading("Energy models")
            yield page.paragraph(self.fitted_prices())
            yield scores_table(self.scores)


def _cell(value: object) -> str:
    """Keep the end of a long setting, which tells paths apart."""
    text = number(value)
    return text if len(text) <= _MAX_CELL else f"…{text[1 - _MAX_CELL :]}"


BREAK_EVEN_LEGEND = (
    "The fewest components at which aggregation stops paying: by the paper's formula on either "
    "tree, and in joules between 'pays_at' and 'stops_at', among these runs."
)
