"""The options that the commands on a user's model share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

TOKEN_VARIABLE = "ROBUSTXAI_TOKEN"


def _option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


Data = Annotated[
    str, typer.Argument(help="A CSV, TSV, Parquet or Excel file, or a bundled table's name.")
]
Out = Annotated[Path, typer.Option(help="The folder for the results.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed. Keep yours from the model's owner.")]
Jobs = Annotated[int, typer.Option(min=1, help="Processes to spread the work over.")]
Scheduler = Annotated[
    str | None,
    typer.Option(help="A Dask scheduler's address, to use its cluster."),
]
MODEL = typer.Option(
    help="A skops, ONNX, LightGBM or XGBoost file, module:object, or the URL of an MLflow "
    f"endpoint, whose token is read from {TOKEN_VARIABLE}."
)
Model = Annotated[str | None, MODEL]
Prediction = Annotated[
    str | None, typer.Option(help="The column of logged decisions, in place of a model.")
]
Output = Annotated[str | None, _option("Model", "The class or label to look at.")]
TrustPickle = Annotated[
    bool, _option("Model", "Load a pickle or joblib file, and run its code.", "--trust-pickle")
]
TrustType = Annotated[
    list[str] | None, _option("Model", "A type that a skops file may hold. Can be repeated.")
]
Features = Annotated[
    str | None,
    _option("Table", "The model's inputs in its order, with commas, if it does not name them."),
]
Drop = Annotated[
    list[str] | None, _option("Table", "A column that is no input, such as an ID. Can be repeated.")
]
Categorical = Annotated[
    list[str] | None, _option("Table", "A column whose numbers are codes. Can be repeated.")
]
Group = Annotated[
    list[str] | None,
    _option("Table", "One-hot columns as one feature: race=race_a,race_b. Can be repeated."),
]
Sheet = Annotated[str | None, _option("Table", "The sheet, if a workbook has several tables.")]
Encoding = Annotated[str | None, _option("Table", "The encoding of a file that is not Unicode.")]
Decimal = Annotated[
    Literal[".", ","] | None, _option("Table", "The decimal mark, where it is ambiguous.")
]
Timeout = Annotated[float, _option("Endpoint", "Seconds to wait for one reply.")]
Retries = Annotated[int, _option("Endpoint", "Further tries of a request that fails.", min=0)]
BatchRows = Annotated[int, _option("Endpoint", "Rows in one request.", min=1)]
MaxQueries = Annotated[int, _option("Endpoint", "The most rows to send in all.", min=1)]
