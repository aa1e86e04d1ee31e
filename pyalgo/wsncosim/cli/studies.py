"""``wsncosim sweep``, ``reproduce`` and ``validate``."""

from pathlib import Path
from typing import Annotated

import typer

from wsncosim.cli.options import ScenarioArgument, SetOption

JobsOption = Annotated[
    int | None, typer.Option(metavar="N", help="Runs at a time. Default: one for each core.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
]


def sweep(
    scenario: ScenarioArgument,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to store the sweep, or resume it.")
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="TABLE.KEY=A,B,C", help="The values of a setting. May be repeated."),
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="Seeds for each setting, from the scenario's own on.")
    ] = 10,
    settings: SetOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    include: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Send another file or folder to the cluster."),
    ] = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="Fail a run that takes longer. 0: no limit.")
    ] = 3600,
    traces: Annotated[
        bool, typer.Option("--traces", help="Keep each run's full traces and records too.")
    ] = False,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    force: Annotated[
        bool, typer.Option("--force", help="Discard the runs in DIR if the inputs have changed.")
    ] = False,
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep the runs in DIR after a harmless edit of a file.")
    ] = False,
) -> None:
    """Run a scenario for many settings and seeds. Exits with 1 if a run failed."""
    import warnings

    from wsncosim.scenario import parse_overrides
    from wsncosim.studies import grid, sweeping

    try:
        with warnings.catch_warnings(action="ignore", category=sweeping.FailedRunsWarning):
            result = sweeping.sweep(
                scenario,
                out,
                vary=grid.parse_vary(vary or []),
                seeds=seeds,
                overrides=parse_overrides(settings or []),
                jobs=jobs,
                scheduler=scheduler,
                include=include or (),
                time_limit_s=time_limit,
                traces=traces,
                report=report,
                force=force,
                keep=keep,
            )
    except KeyboardInterrupt:
        typer.echo("Stopped. The finished runs are kept, and the same command resumes.", err=True)
        raise
    from wsncosim.studies.display import print_sweep

    print_sweep(result)
    if len(result.failed):
        raise typer.Exit(1)


def reproduce(
    paper: Annotated[
        str,
        typer.Argument(metavar="PAPER", help="pca, sn-train, l1-dkmse, l1-dkmse-pp or rdiff-kmed."),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: runs/reproduce/PAPER[-full].")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Use the paper's numbers of runs.")] = False,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="At most so many seeds for each experiment.")
    ] = None,
    settings: SetOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Repeat a paper's experiments, and judge its claims. --set changes the runs on ns-3."""
    from wsncosim.scenario import parse_overrides
    from wsncosim.studies import reproduction
    from wsncosim.studies.display import print_claims

    folder = out or Path("runs", "reproduce", paper.lower() + "-full" * full)
    overrides = parse_overrides(settings or [])
    print_claims(
        reproduction.reproduce(
            paper,
            folder,
            full=full,
            max_seeds=seeds,
            overrides=overrides,
            jobs=jobs,
            scheduler=scheduler,
        )
    )
    print(f"Figures and claims: {folder / 'report.html'}")


def validate(
    case: Annotated[
        str | None,
        typer.Argument(
            metavar="[CASE]", help="The start of a case's name, such as star. Default: all."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path(
        "runs/validation"
    ),
    seeds: Annotated[int, typer.Option(metavar="N", help="Seeds for each case.")] = 10,
    jobs: JobsOption = None,
) -> None:
    """Set the model beside measurements from real motes."""
    from wsncosim.studies.hardware import validation

    table = validation.validate(case, out, seeds=seeds, jobs=jobs)
    print(validation.readable(table).to_string(index=False), end="\n\n")
    print(*table.attrs["notes"], f"Figures: {out / 'report.html'}", sep="\n")


COMMANDS = {"sweep": sweep, "reproduce": reproduce, "validate": validate}
