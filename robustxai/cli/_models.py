"""The commands on a user's own table and model."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import robustxai as rx
from robustxai.cli import _options as o
from robustxai.cli._given import Given, before_any_trial, opened, tell
from robustxai.cli._status import handled

_SURROGATES = ("distilled-shap", "real-rows")


@o.sharing(o.querying, o.loading)
def audit(
    context: typer.Context,
    data: o.Data,
    sensitive: Annotated[list[str], typer.Option(help="A sensitive column. Can be repeated.")],
    model: o.Model = None,
    prediction: Annotated[
        str | None,
        typer.Option(help="The column of logged decisions. With a model, they are replayed."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="The least output of a positive decision.", show_default="the model's"),
    ] = None,
    favourable: Annotated[
        Literal["high", "low"] | None,
        typer.Option(help="The output that people want: low for a risk."),
    ] = None,
    target: o.Target = None,
    out: o.Out = Path("results"),
    json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    fail_on: Annotated[
        Literal["proxy"] | None, typer.Option(help="Give exit status 1 for a disparity too.")
    ] = None,
    alpha: Annotated[float, typer.Option(help="Each finding's false-alarm rate.")] = 0.01,
    rows: Annotated[int, typer.Option(min=1, help="The most rows to use.")] = 20_000,
    background: Annotated[
        str | None, typer.Option(help="The table that explainers are given, if it is not DATA.")
    ] = None,
    include_rows: o.IncludeRows = False,
) -> None:
    """Test a model for direct use of a column, disparity and concealment, and against its log.

    Exit status: 0 done, 1 direct use, concealment or inconsistency found, 2 bad input, 3 the audit
    could not finish, 4 none was found but direct use was untestable.
    """
    from robustxai.auditing.record import model_hash

    with opened(context.params, sensitive, replays=True) as given:
        hashed = {"model_sha256": model and model_hash(model)}
        findings = rx.audit(
            given.model,
            given.X,
            sensitive=[name if name in given.groups else given.column(name) for name in sensitive],
            prediction=prediction and given.column(prediction),
            threshold=threshold,
            favourable=favourable,
            y=target and given.column(target),
            alpha=alpha,
            background=None if background is None else given.inputs_in(background),
            rows=rows,
            include_rows=include_rows,
            **given.keywords,
        )
        record = findings.record | {"files": given.names} | hashed
        findings = replace(findings, notes=(*given.notes, *findings.notes), record=record)
        page = findings.save(out)
    typer.echo(findings.to_json() if json else f"{findings}\n")
    typer.echo(f"Report: {page}", err=json)
    raise typer.Exit(findings.exit_status(proxy=fail_on == "proxy"))


@o.sharing(o.querying, o.loading)
def explain(
    context: typer.Context,
    data: o.Data,
    model: o.Model = None,
    prediction: o.Prediction = None,
    out: o.Out = Path("results"),
    explainer: Annotated[
        Literal["tree-shap", "kernel-shap", "lime", "ime", "distilled-shap", "real-rows"] | None,
        typer.Option(help="The method.", show_default="the best for the model or the log"),
    ] = None,
    generator: Annotated[
        str | None,
        typer.Option(
            help="What fills the hidden cells, by default for kernel-shap.", show_default="marginal"
        ),
    ] = None,
    request_size: Annotated[
        int | None,
        typer.Option(min=1, help="For distilled-shap: the rows that production scores at once."),
    ] = None,
    rows: Annotated[int, typer.Option(min=1, help="How many of the first rows to explain.")] = 100,
    scale: Annotated[
        Literal["output", "log-odds"], typer.Option(help="The scale of the attributions.")
    ] = "output",
    id: Annotated[
        str | None,
        typer.Option(
            help="A column that names the rows. It is no input, unless the model names it."
        ),
    ] = None,
    weights: Annotated[str | None, typer.Option(help="A column of the rows' weights.")] = None,
    favourable: Annotated[
        Literal["high", "low"] | None,
        typer.Option(
            help="The output that people want. Reasons push the other way.",
            show_default='low, or high for a class such as "approved"',
        ),
    ] = None,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
    include_rows: o.IncludeRows = False,
) -> None:
    """Write the attributions and reasons of a table's first rows as CSV, with a page of plots.

    Exit status: 0 done, 2 bad input, 3 the run could not finish.
    """
    from robustxai.core.privacy.redaction import Redactor
    from robustxai.core.text import printable

    with handled():
        name = _explainer_for(context.params)
    is_surrogate = name in _SURROGATES and model is not None
    with (
        opened(context.params, (), trial=not is_surrogate) as given,
        Redactor(given.X, include_rows).scrubbing_errors(),
    ):
        explained = partial(_explained, name=name)
        result = before_any_trial(given, explained) if is_surrogate else explained(given)
        ids, notes = id and given.column(id).head(rows), given.notes
        page = result.save(
            out, ids=ids, favourable=favourable, notes=notes, include_rows=include_rows
        )
    typer.echo("\n".join(map(printable, repr(result).splitlines())))
    tell(notes)
    typer.echo(f"\nAttributions: {out / 'attributions.csv'}")
    typer.echo(f"Reasons: {out / 'reasons.csv'}")
    if result.own_class:
        typer.echo("  They are for each row's own class. For adverse ones, pick one with --output.")
    else:
        is_risk = (favourable or result.favourable) == "low"
        way, other = ("raise", "high") if is_risk else ("lower", "low")
        hint = f"If people want it {other}, give --favourable {other}."
        typer.echo(f"  They {way} the output. {hint}")
    if result.explainer == "tree-shap" and scale == "output" and result.stderr.any():
        typer.echo("  Close ones can differ between seeds. Two-class log-odds (--scale) are exact.")
    typer.echo(f"Report: {page}")


def _explainer_for(asked: dict[str, Any]) -> str | None:
    """Its name, if the options leave no choice. They are checked before the model is asked."""
    name = asked["explainer"]
    if name is None and (asked["prediction"] or asked["generator"]):
        name = "real-rows" if asked["prediction"] else "kernel-shap"
    if asked["prediction"] and name != "real-rows":
        raise rx.InputError("Only real-rows can explain a log. The others need --model.")
    if asked["generator"] and name in ("real-rows", "tree-shap"):
        raise rx.InputError(f"{name} draws no synthetic rows, so it takes no generator.")
    if asked["generator"] and name == "distilled-shap":
        raise rx.InputError(f"{name} draws its own edits, and takes no generator.")
    if asked["weights"] and name in _SURROGATES:
        raise rx.InputError(f"{name} takes no weights.")
    if asked["request_size"] and name != "distilled-shap":
        raise rx.InputError("--request-size is for --explainer distilled-shap.")
    if _spread(asked) and (name in _SURROGATES or "://" in (asked["model"] or "")):
        raise rx.InputError(
            "distilled-shap, real-rows and endpoints take neither --jobs nor --scheduler."
        )
    return name


def _spread(asked: dict[str, Any]) -> dict[str, Any]:
    is_spread = asked["jobs"] > 1 or asked["scheduler"] is not None
    return {"jobs": asked["jobs"], "scheduler": asked["scheduler"]} if is_spread else {}


def _explained(given: Given, name: str | None) -> "rx.Explanation":
    """The table's first rows, by the explainer of this name or else by the best one."""
    asked, rows = given.options, given.X.head(given.options["rows"])
    options = given.keywords | {"scale": asked["scale"]}
    options |= {key: asked[key] for key in ("generator", "request_size") if asked[key]}
    if asked["weights"]:
        options["weights"] = given.column(asked["weights"])
    if name is None:
        return rx.explain(given.model, given.X, rows, **options, **_spread(asked))
    if asked["prediction"]:
        return rx.RealRows.from_log(given.X, given.column(asked["prediction"]), **options)(rows)
    kind: Any = rx.explainers.BY_NAME[name]
    return kind(given.model, given.X, **options)(rows, **_spread(asked))


@o.sharing(o.querying, o.loading)
def probe(
    context: typer.Context,
    data: o.Data,
    model: Annotated[str, o.MODEL],
    out: o.Out = Path("results"),
    target: o.Target = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(help="A feature to probe. Can be repeated.", show_default="all"),
    ] = None,
    rows: Annotated[int, typer.Option(min=2, help="Real rows to start from.")] = 500,
    random_rows: Annotated[
        int, typer.Option(min=4, help="Rows for the random attack.")
    ] = 1_000_000,
    include_rows: o.IncludeRows = False,
) -> None:
    """Show how a model behaves in and outside its data, and where it breaks.

    Exit status: 0 done, 2 bad input, 3 the run could not finish.
    """
    with opened(context.params, ()) as given:
        survey = rx.probes.probe(
            given.model,
            given.X,
            y=target and given.column(target),
            features=feature or None,
            rows=rows,
            random_rows=random_rows,
            include_rows=include_rows,
            **given.keywords,
        )
        notes = given.notes
        page = survey.save(out, notes=notes)
    tell(notes)
    typer.echo(f"{survey}\n\nReport: {page}")
