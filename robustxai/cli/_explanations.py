"""The commands on whether explanations can be believed."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import robustxai as rx
from robustxai.cli import _options as o
from robustxai.cli._given import Given, before_any_trial, opened, tell
from robustxai.cli._status import UNFINISHED

_FILE = "Attributions' file"
_IDS_NAMED = 5


@o.sharing(o.querying, o.loading)
def check(
    context: typer.Context,
    data: o.Data,
    attributions: Annotated[Path, typer.Option(help="A table file of attributions, wide or long.")],
    sensitive: Annotated[list[str], typer.Option(help="A sensitive column. Can be repeated.")],
    model: o.Model = None,
    prediction: o.Prediction = None,
    id: Annotated[
        str | None,
        typer.Option(help="The column that names the rows in both.", show_default="by position"),
    ] = None,
    method: Annotated[
        Literal["shap", "lime", "other"] | None,
        typer.Option(help="What they are said to be.", show_default="whichever they are like"),
    ] = None,
    out: o.Out = Path("results"),
    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    alpha: Annotated[float, typer.Option(help="The probability that an interval misses.")] = 0.01,
    request_size: Annotated[
        int | None, typer.Option(min=1, help="The rows that production scores at once.")
    ] = None,
    attributions_sheet: Annotated[
        str | None, typer.Option(help="As --sheet.", rich_help_panel=_FILE)
    ] = None,
    attributions_encoding: Annotated[
        str | None, typer.Option(help="As --encoding.", rich_help_panel=_FILE)
    ] = None,
    attributions_decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="As --decimal.", rich_help_panel=_FILE)
    ] = None,
    include_rows: o.IncludeRows = False,
) -> None:
    """Test someone's SHAP values or LIME weights against what the model does.

    Exit status: 0 consistent, 1 contradicted, 2 bad input, 3 the check could not finish, 4
    untestable.
    """
    from robustxai.auditing.record import model_hash
    from robustxai.core.text import listed, printable

    def checked(given: Given) -> "rx.checking.AttributionCheck":
        return rx.check_attributions(
            told,
            given.X,
            model=given.model,
            sensitive=[name if name in given.groups else given.column(name) for name in sensitive],
            prediction=prediction and given.column(prediction),
            id=id and given.column(id),
            method=method,
            alpha=alpha,
            request_size=request_size,
            include_rows=include_rows,
            **given.keywords,
        )

    with opened(context.params, sensitive, trial=model is None) as given:
        told = _attributions(context.params)
        result = checked(given) if model is None else before_any_trial(given, checked, sensitive)
        record = result.record | {
            "files": given.names | {"attributions": str(attributions)},
            "model_sha256": model and model_hash(model),
            "attributions_sha256": model_hash(str(attributions)),
        }
        result = replace(result, notes=(*given.notes, *result.notes), record=record)
        page = result.save(out)
    typer.echo(result.to_json() if json else f"{result}\n")
    if id and len(result.unexplained):  # the report itself holds no identifier
        ids = listed(map(str, given.column(id)[result.unexplained]), _IDS_NAMED)
        tell([printable(f"These ids have no attributions: {ids}.")])
    typer.echo(f"Report: {page}", err=json)
    raise typer.Exit(result.exit_status())


def _attributions(options: dict[str, Any]) -> Any:
    from robustxai.checking.files import read_attributions
    from robustxai.report.protection import mark_input

    mark_input(path := options["attributions"])
    reading = {key: options[f"attributions_{key}"] for key in ("sheet", "encoding", "decimal")}
    try:
        return read_attributions(path, options["id"], **reading)
    except rx.InputError as error:
        if not (named := [key for key in reading if key in str(error)]):
            raise
        raise rx.InputError(f"{error} For this file, that is --attributions-{named[0]}.") from None


@o.sharing(o.querying, o.loading)
def stress(
    context: typer.Context,
    data: o.Data,
    model: Annotated[str, o.MODEL],
    sensitive: Annotated[str, typer.Option(help="The column that the attacks try to hide.")],
    explainer: Annotated[
        list[str] | None,
        typer.Option(help="Another explainer, by name or as module:object. Can be repeated."),
    ] = None,
    rows: Annotated[int, typer.Option(min=1, help="Rows to explain under each attack.")] = 20,
    min_fidelity: Annotated[
        float, typer.Option(help="The share of real rows whose answer an attack tries to keep.")
    ] = 0.95,
    out: o.Out = Path("results"),
    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    jobs: o.Jobs = 1,
) -> None:
    """Show how easily your own model's explanations could be fooled, and which explainer to use.

    Exit status: 0 done, 2 bad input, 3 the run, or a part of it, could not finish.
    """
    with opened(context.params | {"include_rows": False}, [sensitive]) as given:
        if jobs > 1 and isinstance(given.model, rx.io.Endpoint):
            raise rx.InputError("An endpoint takes no --jobs, since its budget is one process's.")
        name = sensitive if sensitive in given.groups else given.column(sensitive).name
        if name not in given.groups and name not in given.X:
            raise rx.InputError(f"The model is not given {name!r}, so nothing can be hidden.")
        result = rx.stress(
            given.model,
            given.X,
            sensitive=name,
            explainers=explainer or (),
            rows=rows,
            min_fidelity=min_fidelity,
            jobs=jobs,
            **given.keywords,
        )
        result = replace(
            result, record=result.record | {"files": given.names, "notes": given.notes}
        )
        page = result.save(out)
    typer.echo(result.to_json() if json else f"{result}\n")
    typer.echo(f"Report: {page}", err=json)
    raise typer.Exit(UNFINISHED if result.failures else 0)
