"""The commands that need a model's own trees or weights."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

import robustxai as rx
from robustxai.cli import _options as o
from robustxai.cli._given import opened, tell

_FORMAT = 1
_STATUS = {"proved": 0, "refuted": 1, "unknown": 4}


def _several(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=f"{text} Can be repeated.", **settings)


Model = Annotated[
    str, typer.Option(help="A LightGBM, XGBoost, CatBoost or skops file, or module:object.")
]
Increasing = Annotated[list[str] | None, _several("A feature that may never lower the output.")]
Decreasing = Annotated[list[str] | None, _several("A feature that may never raise the output.")]


@o.sharing(o.loading)
def verify(
    context: typer.Context,
    model: Model,
    data: Annotated[
        str | None, typer.Argument(help="A table whose ranges make the box. Without one: any row.")
    ] = None,
    increasing: Increasing = None,
    decreasing: Decreasing = None,
    at_least: Annotated[float | None, typer.Option(help="The lowest output allowed.")] = None,
    at_most: Annotated[float | None, typer.Option(help="The highest output allowed.")] = None,
    label: Annotated[str | None, typer.Option(help="The class that every row must get.")] = None,
    least: Annotated[
        str | None, typer.Option(help="Find this feature's least value that guarantees those.")
    ] = None,
    greatest: Annotated[str | None, typer.Option(help="Or this one's greatest.")] = None,
    box: Annotated[
        list[str] | None, _several("A feature's values: age=18:65, age=18: or city=Oslo,Lima.")
    ] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="Features in the box may be missing too.")
    ] = False,
    classes: Annotated[
        str | None, typer.Option(help="A network's classes from the lowest up, with commas.")
    ] = None,
    time_limit: Annotated[float, typer.Option(help="Seconds for each kind of rule.")] = 60.0,
    out: o.Out = Path("results"),
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdicts as JSON.")] = False,
    output: Annotated[int | None, typer.Option(help="Which of a network's outputs.")] = None,
    include_rows: o.IncludeRows = False,
) -> None:
    """Prove or refute that a model is monotone, or stays within bounds.

    Exit status: 0 proved, 1 refuted, 2 bad input, 3 the run could not finish, 4 unknown.
    """
    from robustxai.report import result
    from robustxai.report.files import write_files

    with opened(context.params, ()) as given:
        directions = _directions(increasing, decreasing)
        goal: dict[str, Any] = {"at_least": at_least, "at_most": at_most, "label": label}
        has_goal = set(goal.values()) != {None}
        if not (directions or has_goal):
            raise rx.InputError(
                "Give a rule: --increasing, --decreasing, --at-least, --at-most or --label."
            )
        region: list[Any] = [] if data is None else [given.X]
        region += [dict(map(_span, box))] if box else []
        options: dict[str, Any] = {"missing": missing, "output": output, "time_limit": time_limit}
        verdicts: dict[str, Any] = {}
        if directions:
            order = classes.split(",") if classes else None
            verdicts["monotone"] = rx.verify.monotone(
                given.model, directions, region, classes=order, **options
            )
        for name, feature, sign in [("least", least, 1), ("greatest", greatest, -1)]:
            if feature:
                verdicts[name] = rx.verify.threshold(
                    given.model, feature, region, direction=sign, **goal, **options
                )
        if has_goal and not (least or greatest):
            verdicts["bounds"] = rx.verify.bounds(given.model, region, **goal, **options)
        status = rx.verify.Verdict.gravest(verdicts.values()).status
        recorded = ("model", "data", "box", "missing", "include_rows")
        asked = {key: context.params[key] for key in recorded}
        record = {"format": _FORMAT, "status": status, "asked": asked}
        record |= {name: own.to_dict(include_rows=include_rows) for name, own in verdicts.items()}
        text = result.as_json(record)
        write_files(out, {"verdict.json": f"{text}\n".encode()})
    tell(given.notes)
    typer.echo(text if as_json else "\n".join(map(repr, verdicts.values())) + "\n")
    typer.echo(f"Verdicts and counterexamples: {out / 'verdict.json'}", err=as_json)
    raise typer.Exit(_STATUS[status])


@o.sharing(o.loading)
def repair(
    context: typer.Context,
    data: o.Data,
    model: Model,
    increasing: Increasing = None,
    decreasing: Decreasing = None,
    prune: Annotated[
        list[str] | None, _several("A leaf to give its parent's value.", metavar="TREE:LEAF")
    ] = None,
    set_: Annotated[
        list[str] | None, _several("A leaf's new value.", "--set", metavar="TREE:LEAF=VALUE")
    ] = None,
    leaves: Annotated[
        bool, typer.Option("--leaves", help="Write the leaves and their rules to leaves.csv.")
    ] = False,
    target: o.Target = None,
    out: o.Out = Path("results"),
    output: o.Output = None,
    include_rows: o.IncludeRows = False,
) -> None:
    """Write a copy of a LightGBM or XGBoost model that is monotone, or has some leaves changed.

    Exit status: 0 done, 2 bad input, 3 the run could not finish.
    """
    from robustxai.repair.files import file_name
    from robustxai.report.files import as_csv, prepare_folder, write_files

    said = []
    with opened(context.params, ()) as given:
        directions, new = _directions(increasing, decreasing), given.model
        if not (directions or prune or set_ or leaves):
            raise rx.InputError("Give --increasing, --decreasing, --prune, --set or --leaves.")
        path = out / file_name(new)
        names = [path.name, "edits.csv", "scores.csv"] if directions or prune or set_ else []
        prepare_folder(out, [*names, "leaves.csv"] if leaves else names)
        for text in prune or ():
            new = rx.repair.prune_leaf(new, *_leaf(text, "TREE:LEAF"))
        for text in set_ or ():
            new = rx.repair.set_leaf(new, *_leaf(text, "TREE:LEAF=VALUE"))
        if directions:
            repaired = rx.repair.enforce_monotone(new, directions, given.X)
            new, said = repaired.model, [repr(repaired.verdict)]
        if new is not given.model:
            y = target and given.column(target)
            scores = rx.repair.compare(given.model, new, given.X, y, output=output)
            edits = rx.repair.save(
                given.model, new, given.X, scores, out, include_rows=include_rows
            )
            said += [scores.to_string(float_format="{:.4f}".format), f"\nModel: {path}"]
            said.append(f"Changed leaves ({len(edits):,}): {out / 'edits.csv'}")
        if leaves:
            table = rx.repair.leaves(new, given.X, include_rows=include_rows)
            write_files(out, {"leaves.csv": as_csv(table, 17)})
            said.append(f"Leaves: {out / 'leaves.csv'}")
    tell(given.notes)
    typer.echo("\n".join(said))


def _directions(increasing: list[str] | None, decreasing: list[str] | None) -> dict[Any, int]:
    if both := set(increasing or ()) & set(decreasing or ()):
        raise rx.InputError(f"{both.pop()!r} is given both directions.")
    return dict.fromkeys(increasing or (), 1) | dict.fromkeys(decreasing or (), -1)


def _span(text: str) -> tuple[str, Any]:
    name, equals, values = text.partition("=")
    if not equals or not values:
        raise rx.InputError(f"Give --box as NAME=LOW:HIGH or NAME=VALUE,VALUE, not {text!r}.")
    try:
        if values.count(":") == 1:
            return name, tuple(float(end) if end.strip() else None for end in values.split(":"))
        return name, float(values)
    except ValueError:
        return name, {value.strip() for value in values.split(",")}


def _leaf(text: str, form: str) -> tuple[Any, ...]:
    pattern = r"(\d+):(\d+)" + (r"=([-+]?\d*\.?\d+(?:e[-+]?\d+)?)" if "=" in form else "")
    if not (found := re.fullmatch(pattern, text.strip(), re.IGNORECASE)):
        raise rx.InputError(f"Give a leaf as {form}, not {text!r}.")
    return int(found[1]), int(found[2]), *map(float, found.groups()[2:])
