"""Model files: their size and speed, and whether they survive an upgrade of scikit-learn.

    python benchmarks/files.py size
    python benchmarks/files.py record FOLDER     under one version of scikit-learn, and then
    python benchmarks/files.py upgrade FOLDER    under a later one

`size` gives CPU seconds. `record` saves each of scikit-learn's estimators with its predictions, and
`upgrade` names those that no longer repeat them, for the list in `storage/foreign/versions.py`.
"""

import argparse
import tempfile
import time
import timeit
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from common import classification, show
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import all_estimators, get_tags

import adastack

METHODS = ("predict", "predict_proba", "decision_function", "transform", "score_samples")


def cases():
    table = pd.read_csv(Path(__file__).parent.parent / "examples" / "titanic.csv")
    titanic = table.drop(columns="survived"), table["survived"]
    wide = sparse.random(2000, 100_000, density=2e-4, format="csr", rng=0), np.arange(2000) % 2
    yield "AdaBoost, Titanic", adastack.AdaBoostClassifier(random_state=0), *titanic
    yield "AutoBoost, Titanic", adastack.AutoBoostClassifier(random_state=0), *titanic
    yield "AutoStack, Titanic", adastack.AutoStackClassifier(random_state=0), *titanic
    yield "10 stumps, 100,000 sparse columns", adastack.AdaBoostClassifier(n_estimators=10), *wide
    deep = adastack.AdaBoostClassifier(algorithm="logit", n_estimators=300, max_depth=6)
    yield "300 trees of depth 6", deep, *classification(5_000, 20)


def cpu_seconds(call, repeats):
    return min(timeit.repeat(call, "import gc; gc.enable()", time.process_time, repeats, number=1))


def measure(model, X, path):
    """Return megabytes, and the CPU seconds to save, and to load and predict a first row."""
    saving = cpu_seconds(lambda: adastack.save(model, path), 3)
    loading = cpu_seconds(lambda: adastack.load(path).predict(X[:1]), 7)
    return path.stat().st_size / 1e6, saving, loading


def size():
    show("model", "MB", "save", "load and first prediction")
    with tempfile.TemporaryDirectory() as folder:
        for name, model, X, y in cases():
            show(name, *measure(model.fit(X, y), X, Path(folder, "model")))


def rows():
    X = np.random.RandomState(0).randint(1, 6, size=(60, 4)).astype(float)
    return X, (X[:, 0] + X[:, 1]).astype(int) % 3


def ways_to_fit(cls):
    """Yield an estimator with its defaults, then with what meta-estimators and others need."""
    X, y = rows()
    for inner in (None, LogisticRegression(), Ridge(), DecisionTreeRegressor()):
        for arguments in ([], [inner], [[("a", inner)]], [inner, {}], [[("a", inner, [0])]]):
            with suppress(Exception):
                model = cls(*arguments)
                target = y + 1.0 if is_regressor(model) else y
                is_wide = not get_tags(model).target_tags.single_output
                yield model.fit(X, np.column_stack([target, target]) if is_wide else target)


def answers(model):
    found = {}
    for method in METHODS:
        with suppress(Exception):
            output = getattr(model, method)(rows()[0][:9])
            found[method] = np.asarray(
                output.toarray() if sparse.issparse(output) else output, float
            )
    return found


def record(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, cls in all_estimators():
        try:
            model = next(ways_to_fit(cls))
            adastack.save(model, folder / f"{name}.adastack")
        except (StopIteration, ValueError) as error:
            print(f"{name} is not recorded. {error}")
        else:
            np.savez(folder / name, **answers(model))


def upgrade(folder):
    paths = sorted(folder.glob("*.adastack"))
    for path in paths:
        try:
            model = adastack.load(
                path, trusted=["functools", "numpy", "scipy", "sklearn"], check_versions=False
            )
        except ValueError as error:
            print(f"{path.stem} does not load. {error}")
            continue
        now = answers(model)
        for method, then in np.load(path.with_suffix(".npz")).items():
            if np.shape(now.get(method)) != then.shape or not np.allclose(
                now[method], then, equal_nan=True
            ):
                print(f"{path.stem}.{method} {'differs' if method in now else 'fails'}.")
    print(f"{len(paths)} estimators were compared.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["size", "record", "upgrade"])
    parser.add_argument("folder", nargs="?", type=Path)
    arguments = parser.parse_args()
    if arguments.step == "size":
        return size()
    warnings.simplefilter("ignore")  # many estimators object to so small a table
    return {"record": record, "upgrade": upgrade}[arguments.step](arguments.folder)


if __name__ == "__main__":
    main()
