"""The commands that work on stored runs."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
CsvOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the table as CSV too.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace existing files.")]


def report(
    folder: RunArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html in the run's folder.")
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each figure as a PDF file too.")
    ] = None,
    at: Annotated[
        list[float] | None,
        typer.Option(metavar="SECONDS", help="Show the radios in detail here. May be repeated."),
    ] = None,
    node: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Show this node's radio. May be repeated."),
    ] = None,
) -> None:
    """Write the report of a run or a sweep, as one HTML file."""
    from wsncosim.report import write_figures, write_report
    from wsncosim.traces.run import load

    if (folder / "sweep.json").exists() and not figures:
        from wsncosim.studies import results, sweep_report

        print(sweep_report.write_report(results.load_sweep(folder), out))
        return
    run = load(folder)
    print(write_report(run, out, at_s=at or (), nodes=node or ()))
    _say(map(str, write_figures(run, figures) if figures else []))


def why(
    folder: RunArgument,
    node: Annotated[str, typer.Option(metavar="ID", help="The node to explain.")],
    at: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Follow its last value by this time.")
    ] = None,
) -> None:
    """Say where a node's values were lost, and what its joules paid for."""
    from wsncosim import analysis
    from wsncosim.traces.run import load

    _say(analysis.why(load(folder), node, at).splitlines())


def compare(
    folders: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Runs' folders, the baseline first.")
    ],
    phase: Annotated[str | None, typer.Option(help="Compare this phase alone.")] = None,
    processor_mw: Annotated[
        float, typer.Option(help="What a busy processor draws beyond an idle one.")
    ] = 5.4,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page with figures too.")
    ] = None,
    csv: CsvOption = None,
    force: ForceOption = False,
) -> None:
    """Set runs side by side: energy, savings, break-evens and energy models."""
    from wsncosim.report.comparison_report import BREAK_EVEN_LEGEND, Comparison
    from wsncosim.traces.run import load

    runs = Comparison([load(folder) for folder in folders], phase, processor_mw / 1000)
    _keep(runs.table, csv, force)
    page = out and runs.write(out)
    _say([f"{runs.scope}:", *runs.findings()])
    for table in runs.side_by_side():
        _show(table)
    if isinstance(runs.break_even, str):
        _say(["", f"No break-even for aggregation. {runs.break_even}"])
    elif runs.break_even is not None:
        _say(["", BREAK_EVEN_LEGEND])
        _show(runs.break_even)
    if runs.scores is not None:
        _say(["", runs.fitted_prices()])
        _show(runs.scores.drop(columns="energy_j"))
    if page:
        _say(["", f"Page: {page}"])


def export(
    folder: RunArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the files.")],
    tables: Annotated[
        list[str] | None,
        typer.Option("--table", metavar="NAME", help="Only this table. May be repeated."),
    ] = None,
    force: ForceOption = False,
) -> None:
    """Write a run's tables, and the account of its gap, as CSV files."""
    from wsncosim.analysis import export_csv
    from wsncosim.traces.run import load

    _say(map(str, export_csv(load(folder), out, tables, force=force)))


def reprice(
    folder: RunArgument,
    profile: Annotated[
        str | None, typer.Argument(help="A built-in radio profile, or a TOML file.")
    ] = None,
    platform: Annotated[
        str | None, typer.Option(help="A built-in mote, or a TOML file. It brings its radio.")
    ] = None,
    csv: CsvOption = None,
    force: ForceOption = False,
) -> None:
    """Price a run for another radio or mote, without running it again."""
    import pandas as pd

    from wsncosim import analysis
    from wsncosim.traces.run import load

    run = load(folder)
    new = analysis.reprice(run, profile, platform=platform)
    _keep(new.nodes, csv, force)
    sums = []
    for each in (run, new.run):
        rows = each.energy
        parts = rows["state"].astype(str).where(rows["consumer"] == "radio", rows["consumer"])
        name = (each.platform or each.profile).name
        sums.append(rows["energy_j"].groupby(parts, sort=False).sum().rename(name))
    table = pd.concat(sums, axis=1).fillna(0.0)
    table.loc["total"] = table.sum()
    table.loc["hungriest node"] = new.nodes.max().to_numpy()
    _show(table.rename_axis("joules"))
    _say(["", *new.caveats])


def energest(
    folder: RunArgument,
    logs: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG...", help="Logs of simple-energest or powertrace, as FILE or NODE=FILE."
        ),
    ],
    ticks_per_second: Annotated[
        float | None, typer.Option(help="The motes' ENERGEST_SECOND. Default: from the log.")
    ] = None,
    driver: Annotated[
        str | None,
        typer.Option(help="Whose rule times Tx: cc2420, cc2538 or cooja. Default: by the radio."),
    ] = None,
    csv: CsvOption = None,
    force: ForceOption = False,
) -> None:
    """Compare a run's radio times with Contiki's Energest, node by node."""
    from wsncosim import analysis
    from wsncosim.traces.run import load

    files = [
        (log.partition("=")[0], log.partition("=")[2])
        if "=" in log and not Path(log).exists()
        else log
        for log in logs
    ]
    run, log = load(folder), analysis.read_energest(files, ticks_per_second=ticks_per_second)
    table = analysis.compare_energest(run, log, driver)
    _keep(table, csv, force)
    print("Seconds seen, and the shares of them with the transmitter (tx) and receiver (rx) on:")
    _show(table.dropna(subset="mote_s"))
    _say(log.notes)


def fit(
    pairs: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN FILE [RUN FILE]...",
            help="A run, and the energy per node or the current over time that motes measured.",
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the fitted profile, as TOML.")
    ] = None,
    voltage: Annotated[
        float | None, typer.Option(help="The motes' supply in volts. Default: the profile's.")
    ] = None,
    node: Annotated[str | None, typer.Option(help="Whose current a trace is.")] = None,
    start_s: Annotated[
        float | None, typer.Option(help="The run's time at a trace's first sample. Default: found.")
    ] = None,
    force: ForceOption = False,
) -> None:
    """Fit a radio profile's currents to measurements, with 95% intervals."""
    from wsncosim import analysis
    from wsncosim.analysis.wording import percent
    from wsncosim.errors import InputError
    from wsncosim.traces.run import load

    if len(pairs) % 2:
        raise InputError(f"{pairs[-1]}: each run must be followed by its file of measurements.")
    measured = list(zip(map(load, pairs[::2]), pairs[1::2], strict=True))
    fitted = analysis.fit_currents(measured, voltage_v=voltage, node=node, start_s=start_s)
    if out:
        fitted.save(out, force=force)
    volts, misfit = fitted.profile.voltage_v, percent(fitted.misfit)
    print(f"At {volts:g} V, the fitted profile misses the measurements by {misfit}.")
    _show(fitted.currents)
    _say(["", *fitted.notes])


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print("".join(letter if letter.isprintable() else " " for letter in line))


def _show(table: "pd.DataFrame") -> None:
    from wsncosim.analysis.wording import number
    from wsncosim.cli.display import aligned

    names = table.index.to_frame().astype(str).to_numpy().tolist()
    cells = table.astype(object).map(number).to_numpy().tolist()
    rows = [[*map(str, [*table.index.names, *table.columns])]]
    rows += [own + others for own, others in zip(names, cells, strict=True)]
    _say(["", *aligned(rows, table.index.nlevels)])


def _keep(table: "pd.DataFrame", path: Path | None, force: bool) -> None:
    from wsncosim.analysis import write_csv

    if path:
        write_csv(table.reset_index(), path, force=force)


COMMANDS: dict[str, Callable[..., None]] = {
    command.__name__: command for command in (report, why, compare, export, reprice, energest, fit)
}
