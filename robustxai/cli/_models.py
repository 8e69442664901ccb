"""The commands on a user's own table and model."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import robustxai as rx
from robustxai.cli import _options as o
from robustxai.cli._status import handled


def audit(
    context: typer.Context,
    data: o.Data,
    sensitive: Annotated[list[str], typer.Option(help="A sensitive column. Can be repeated.")],
    model: o.Model = None,
    prediction: o.Prediction = None,
    out: o.Out = Path("results"),
    json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    fail_on: Annotated[
        Literal["proxy"] | None, typer.Option(help="Give exit status 1 for a disparity too.")
    ] = None,
    alpha: Annotated[float, typer.Option(help="Each finding's chance of a false alarm.")] = 0.01,
    rows: Annotated[int, typer.Option(min=1, help="The most rows to use.")] = 20_000,
    background: Annotated[
        str | None, typer.Option(help="The table that explainers are given, if it is not DATA.")
    ] = None,
    seed: o.Seed = 0,
    output: o.Output = None,
    trust_pickle: o.TrustPickle = False,
    trust_type: o.TrustType = None,
    features: o.Features = None,
    drop: o.Drop = None,
    categorical: o.Categorical = None,
    group: o.Group = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    timeout: o.Timeout = 60.0,
    retries: o.Retries = 2,
    batch_rows: o.BatchRows = 5000,
    max_queries: o.MaxQueries = 2_000_000,
) -> None:
    """Test a model for direct use of a sensitive column, for disparity, and for concealment.

    Exit status: 0 done, 1 direct use or concealment found, 2 bad input, 3 the audit could not
    finish, 4 neither was found but direct use was untestable.
    """
    with _opened(context.params, sensitive) as given:
        others = None if background is None else given.read(background, ())[0]
        findings = rx.audit(
            given.model,
            given.X,
            sensitive=[name if name in given.groups else given.column(name) for name in sensitive],
            prediction=prediction and given.column(prediction),
            alpha=alpha,
            background=others,
            rows=rows,
            output=output,
            categorical=given.categorical,
            groups=given.groups,
            random_state=seed,
        )
        record = findings.record | {"files": given.names}
        findings = replace(findings, notes=tuple(given.notes), record=record)
        page = findings.save(out)
    typer.echo(findings.to_json() if json else f"{findings}\n")
    typer.echo(f"Report: {page}", err=json)
    raise typer.Exit(findings.exit_status(proxy=fail_on == "proxy"))


def explain(
    context: typer.Context,
    data: o.Data,
    model: o.Model = None,
    prediction: o.Prediction = None,
    out: o.Out = Path("results"),
    explainer: Annotated[
        Literal["kernel-shap", "lime", "ime", "real-rows"] | None,
        typer.Option(help="The method.", show_default="kernel-shap, or real-rows for a log"),
    ] = None,
    generator: Annotated[
        str | None, typer.Option(help="What fills the hidden cells.", show_default="marginal")
    ] = None,
    rows: Annotated[int, typer.Option(min=1, help="How many of the first rows to explain.")] = 100,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    seed: o.Seed = 0,
    output: o.Output = None,
    trust_pickle: o.TrustPickle = False,
    trust_type: o.TrustType = None,
    features: o.Features = None,
    drop: o.Drop = None,
    categorical: o.Categorical = None,
    group: o.Group = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    timeout: o.Timeout = 60.0,
    retries: o.Retries = 2,
    batch_rows: o.BatchRows = 5000,
    max_queries: o.MaxQueries = 2_000_000,
) -> None:
    """Write the attributions of a table's first rows as CSV, with a page of plots.

    Exit status: 0 done, 2 bad input, 3 the run could not finish.
    """
    with _opened(context.params, ()) as given:
        kind: Any = rx.explainers.BY_NAME[
            explainer or ("real-rows" if prediction else "kernel-shap")
        ]
        options: dict[str, Any] = {"categorical": given.categorical, "groups": given.groups}
        options |= {"output": output, "random_state": seed}
        if kind is rx.RealRows and generator:
            raise rx.InputError("real-rows makes no rows, so it takes no generator.")
        spread: dict[str, Any] = {"jobs": jobs, "scheduler": scheduler}
        if jobs == 1 and scheduler is None:
            spread = {}
        elif kind is rx.RealRows or isinstance(given.model, rx.io.Endpoint):
            raise rx.InputError("real-rows and endpoints take neither --jobs nor --scheduler.")
        if prediction and kind is not rx.RealRows:
            raise rx.InputError("Only real-rows can explain a log. The others need --model.")
        if prediction:
            method = kind.from_log(given.X, given.column(prediction), **options)
        else:
            method = kind(
                given.model, given.X, **options, **({"generator": generator} if generator else {})
            )
        result = method(given.X.head(rows), **spread)
        page = result.save(out, notes=given.notes)
    from robustxai.core.text import printable

    typer.echo("\n".join(map(printable, repr(result).splitlines())))
    for note in given.notes:
        typer.echo(f"Note: {note}", err=True)
    typer.echo(f"\nAttributions: {out / 'attributions.csv'}\nReport: {page}")


@dataclass
class _Given:
    """What the shared options name."""

    options: dict[str, Any]
    model: Any
    caught: list[warnings.WarningMessage]

    def open(self, also: Sequence[str]) -> None:
        groups = dict(text.partition("=")[::2] for text in self.options["group"] or ())
        if not all(groups.values()):
            raise rx.InputError("Give --group as NAME=COLUMN,COLUMN.")
        self.X, self._table = self.read(self.options["data"], [n for n in also if n not in groups])
        self.groups = {
            name: [self.column(column.strip()).name for column in columns.split(",")]
            for name, columns in groups.items()
        }

    def read(self, source: str, also: Sequence[str]) -> tuple[Any, Any]:
        """The inputs, and the table with the other columns that were asked for."""
        options, table = self.options, source
        if source in rx.datasets.NAMES and not Path(source).is_file():
            bundled = rx.datasets.load(source)
            table = bundled.X.join(bundled.y) if options["prediction"] else bundled.X
        logged = [options["prediction"]] * bool(options["prediction"])
        frame, inputs = rx.io.table_for(
            self.model,
            table,
            also=[*also, *logged],
            features=options["features"] and [n.strip() for n in options["features"].split(",")],
            drop=[*(options["drop"] or ()), *logged],
            **{key: options[key] for key in ("sheet", "encoding", "decimal")},
        )
        # As in a spreadsheet, rows are counted from 1.
        frame = frame.set_axis(range(1, len(frame) + 1))
        return frame[inputs], frame

    def column(self, name: str) -> Any:
        from robustxai.core.tables import find_column

        return self._table[find_column(name, self._table.columns, "the table")]

    @property
    def categorical(self) -> list[str]:
        return [self.column(name).name for name in self.options["categorical"] or ()]

    @property
    def names(self) -> dict[str, str]:
        model = self.model.name if isinstance(self.model, rx.io.Endpoint) else self.options["model"]
        names = {"data": self.options["data"], "model": model}
        names["background"] = self.options["background"]
        return {what: name for what, name in names.items() if name}

    @property
    def notes(self) -> list[str]:
        from sklearn.exceptions import InconsistentVersionWarning

        ours = (rx.ReadWarning, rx.BudgetWarning, InconsistentVersionWarning)
        return list(dict.fromkeys(str(w.message) for w in self.caught if w.category in ours))


@contextmanager
def _opened(options: dict[str, Any], also: Sequence[str]) -> Iterator[_Given]:
    """The model and the table. Whatever the model prints stays out of standard output."""
    from robustxai.core.modules import own_modules
    from robustxai.report.files import prepare_folder

    with (
        handled(),
        redirect_stdout(sys.stderr),
        own_modules(Path.cwd()),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", rx.ReadWarning)
        if (source := options["model"]) is None and options["prediction"] is None:
            raise rx.InputError("Give --model, or --prediction for logged decisions.")
        if source is not None and options["prediction"] is not None:
            raise rx.InputError("Give either --model or --prediction, not both.")
        if source and "://" in source:
            limits = {k: options[k] for k in ("timeout", "retries", "batch_rows", "max_queries")}
            model: Any = rx.io.Endpoint(source, token=os.environ.get(o.TOKEN_VARIABLE), **limits)
        else:
            trust = {
                "trust_pickle": options["trust_pickle"],
                "trust_types": options["trust_type"] or (),
            }
            model = None if source is None else rx.io.load_model(source, **trust)
        given = _Given(options, model, caught)
        given.open(also)
        prepare_folder(options["out"])
        yield given
