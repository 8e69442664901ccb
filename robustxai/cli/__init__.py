"""The command line: argument parsing only."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

import robustxai

_BAD_INPUT, _UNFINISHED = 2, 3

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _version(asked: bool) -> None:
    if asked:
        typer.echo(f"robustxai {robustxai.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Test whether a tabular model can fool its explainer."""


@app.command()
def run(
    suite: Annotated[
        str | None,
        typer.Argument(help="A TOML suite file, or a shipped suite's name.", show_default="demo"),
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("results"),
    jobs: Annotated[int, typer.Option(min=1, help="Processes to spread the cells over.")] = 1,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no stored cell.")] = False,
) -> None:
    """Run attacks against explainers, or a study of the generators.

    Finished cells are kept in the results folder, so a run that was stopped goes on from there.

    Exit status: 0 done, 2 bad input, 3 the run could not finish.
    """
    try:
        results = robustxai.run(suite, out=out, jobs=jobs, fresh=fresh)
    except robustxai.InputError as error:
        _fail(error, _BAD_INPUT)
    except (robustxai.RobustXAIError, OSError) as error:
        if partial := getattr(error, "results", None):
            typer.echo(f"{partial}\n\nReport, without the failed cells: {out / 'report.html'}")
        _fail(error, _UNFINISHED)
    typer.echo(f"{results}\n\nReport: {out / 'report.html'}")


def _fail(error: Exception, status: int) -> NoReturn:
    typer.echo(f"Error: {error}", err=True)
    raise typer.Exit(status)
