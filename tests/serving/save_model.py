"""Run in MLflow's environment: fit a model on a folder's rows, and save it with its answers.

The model is saved twice: as "signed", with a signature, and as "unsigned".
"""

import sys
from pathlib import Path

import mlflow.sklearn
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

folder = Path(sys.argv[1])
X = pd.read_csv(folder / "rows.csv", dtype={"branch": str}).drop(columns="id")
X["owner"] = X["owner"] == "yes"
y = X.pop("repaid")
columns = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["sex", "branch", "owner", "town"]),
    (SimpleImputer(), ["age", "income"]),
)
model = make_pipeline(columns, LogisticRegression(max_iter=500)).fit(X, y)
types = {"age": "long", "income": "double", "owner": "boolean"}
inputs = [ColSpec(types.get(c, "string"), c, c not in ("sex", "town", "income")) for c in X]
for name, signature in [("signed", ModelSignature(Schema(inputs))), ("unsigned", False)]:
    mlflow.sklearn.save_model(
        model,
        folder / name,
        signature=signature,
        pyfunc_predict_fn="predict_proba",
        pip_requirements=[],
        skops_trusted_types=["numpy.dtype"],
    )
answers = {sex: model.predict_proba(X.assign(sex=sex))[:, 1] for sex in ("female", "male")}
pd.DataFrame(answers | {"own": model.predict_proba(X)[:, 1]}).to_csv(
    folder / "answers.csv", index=False
)
