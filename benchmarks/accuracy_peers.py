"""The peers of the Auto estimators.

Each takes a `Trial`, and returns its test predictions and a function that saves it to a path.
"""

import pickle
from functools import partial

import numpy as np
import pandas as pd
from accuracy_splits import TWEEDIE_POWERS, Rows
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import TargetEncoder

FOLDS = KFold(5, shuffle=True, random_state=0)


def catboost(trial):
    """CatBoost at its defaults."""
    import catboost

    X, categories = _plain_columns(trial)
    model = getattr(catboost, f"CatBoost{trial.kind}")(
        cat_features=categories, verbose=0, allow_writing_files=False, thread_count=1
    )
    return _fit_and_predict(model, trial, X), lambda path: model.save_model(str(path))


def chimeraboost(trial):
    """ChimeraBoost at its defaults, with the task's loss."""
    import chimeraboost

    X, categories = _plain_columns(trial)
    loss = {"count": "Poisson", "tweedie": "Tweedie"}.get(trial.task)
    model = getattr(chimeraboost, f"ChimeraBoost{trial.kind}")(
        cat_features=X.columns.get_indexer(categories).tolist() or None,
        random_state=0,
        **({"loss": loss} if loss else {}),
    )
    return _fit_and_predict(model, trial, X), partial(_pickle, model)


def ebm(trial):
    """InterpretML's explainable boosting machine, without interactions."""
    from interpret import glassbox

    model = getattr(glassbox, f"ExplainableBoosting{trial.kind}")(interactions=0, n_jobs=1)
    X = pd.concat([trial.train.X, trial.test.X])
    return _fit_and_predict(model, trial, X), partial(_pickle, model)


def lightgbm_tuned(trial):
    """An expert's LightGBM: features by hand, and a blend of three tree sizes stopped early.

    Its file is the three models' text, without the features' vocabularies and encodings.
    """
    import lightgbm

    X, (_, y, exposure) = _expert_columns(trial), trial.train
    n_rows, n_fitted = len(y), int(0.9 * len(y))
    fitted, held_out = (
        Rows(X[rows], y[rows], None if exposure is None else exposure[rows])
        for rows in (slice(n_fitted), slice(n_fitted, n_rows))
    )
    n_outputs = y.max() + 1 if trial.task == "multiclass" else 1
    params = {
        "objective": "poisson" if trial.task == "count" else trial.task,
        "num_class": n_outputs,
        "learning_rate": 0.05 if n_rows * n_outputs < 200_000 else 0.1,
        "feature_fraction": 0.6,
        "lambda_l2": 1.0,
        "cat_smooth": 30,
        "seed": 0,
        "verbose": -1,
    }
    is_large = n_rows >= 50_000 and trial.task not in TWEEDIE_POWERS
    models = []
    for n_leaves in (15, 127, 511) if is_large else (7, 31, 127):
        data = lightgbm.Dataset(fitted.X, fitted.y, weight=fitted.exposure)
        models.append(
            lightgbm.train(
                params | {"num_leaves": n_leaves},
                data,
                600 if n_outputs > 1 else 1_500,
                valid_sets=[data.create_valid(held_out.X, held_out.y, weight=held_out.exposure)],
                callbacks=[lightgbm.early_stopping(40, verbose=False)],
            )
        )
    on_held_out, on_test = (
        np.stack([model.predict(rows) for model in models], axis=-1)
        for rows in (held_out.X, X[n_rows:])
    )
    logits = minimize(
        lambda logits: trial.loss(held_out, on_held_out @ softmax(logits)),
        np.zeros(len(models)),
        method="Powell",
        options={"maxfev": 60},
    ).x
    return on_test @ softmax(logits), lambda path: path.write_text(
        "".join(model.model_to_string() for model in models)
    )


PEERS = {peer.__name__: peer for peer in (catboost, chimeraboost, ebm, lightgbm_tuned)}


def _fit_and_predict(model, trial, X):
    _, y, exposure = trial.train
    model.fit(X[: len(y)], y, sample_weight=exposure)
    return trial.predictions_of(model, X[len(y) :])


def _pickle(model, path):
    path.write_bytes(pickle.dumps(model))


def _plain_columns(trial):
    """The training rows and then the test rows, with dates as numbers; and the string columns."""
    X = pd.concat([trial.train.X, trial.test.X], ignore_index=True)
    for name in trial.entry.get("dates", ()):
        dates = X[name]
        for part in ("month", "day", "day_of_week"):
            X[f"{name}_{part}"] = getattr(dates.dt, part)
        X[name] = (dates - dates.min()).dt.total_seconds()
    strings = X.select_dtypes(exclude=["number", "bool"]).columns.tolist()
    X[strings] = X[strings].astype(object).fillna("missing").astype(str)
    return X, strings


def _expert_columns(trial):
    (X, strings), blocks = _plain_columns(trial), []
    for name in strings:
        n_levels = X[name].nunique()
        if name in trial.entry.get("text", ()):
            blocks += _text_features(trial, X[name])
        if n_levels > 30:
            blocks += _level_features(trial, X[name])
        X[name] = X[name].astype("category") if n_levels <= 1_000 else 0
    X = pd.concat([X, *map(pd.DataFrame, blocks)], axis=1)
    return X.set_axis([f"x{number}" for number in range(X.shape[1])], axis=1)


def _text_features(trial, texts):
    """A ridge model's out-of-fold predictions from TF-IDF, and 16 SVD components."""
    y = trial.train.y
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    terms = vectorizer.fit(texts[: len(y)]).transform(texts)
    train, test = terms[: len(y)], terms[len(y) :]
    targets = np.eye(y.max() + 1)[y] if trial.kind == "Classifier" else y
    ridge = Ridge(3.0)
    scores = (
        cross_val_predict(ridge, train, targets, cv=FOLDS),
        ridge.fit(train, targets).predict(test),
    )
    return [np.concatenate(scores), TruncatedSVD(16, random_state=0).fit(train).transform(terms)]


def _level_features(trial, levels):
    """A cross-fitted target encoding, and each level's count."""
    y = trial.train.y
    train, test = levels[: len(y)], levels[len(y) :]
    target_type = trial.task if trial.kind == "Classifier" else "continuous"
    encoder = TargetEncoder(target_type=target_type, smooth=10.0, cv=FOLDS)
    encodings = encoder.fit_transform(train.to_frame(), y), encoder.transform(test.to_frame())
    return [np.concatenate(encodings), levels.map(train.value_counts()).fillna(1).to_numpy()]
