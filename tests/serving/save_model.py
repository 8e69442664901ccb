"""Run in MLflow's environment: fit a model on a folder's rows, and save it with its answers."""

import sys
from pathlib import Path

import mlflow.sklearn
import pandas as pd
from mlflow.models import infer_signature
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

folder = Path(sys.argv[1])
X = pd.read_csv(folder / "rows.csv").drop(columns="id")
y = X.pop("repaid")
columns = make_column_transformer(
    (OneHotEncoder(), ["sex"]), ("passthrough", ["age", "income"]), remainder="drop"
)
model = make_pipeline(columns, LogisticRegression(max_iter=500)).fit(X, y)
mlflow.sklearn.save_model(
    model,
    folder / "model",
    signature=infer_signature(X, model.predict_proba(X)),
    pyfunc_predict_fn="predict_proba",
    pip_requirements=[],
)
answers = {sex: model.predict_proba(X.assign(sex=sex))[:, 1] for sex in ("female", "male")}
pd.DataFrame(answers).to_csv(folder / "answers.csv", index=False)
