"""Runs a converted model in onnxruntime, and compares it with Python."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from adastack import to_onnx

NUMPY_TYPES = {"tensor(double)": np.float64, "tensor(int64)": np.int64}


def session_of(model, **options):
    converted = to_onnx(model, **options)
    onnx.checker.check_model(converted, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(converted.SerializeToString(), settings)


def feed(session, X):
    if isinstance(X, np.ndarray):
        return {"X": X}
    columns = {}
    for entry, (_, column) in zip(session.get_inputs(), X.items(), strict=True):
        if entry.type == "tensor(string)":
            columns[entry.name] = np.array(["" if pd.isna(c) else str(c) for c in column], object)
        elif column.dtype.kind == "M":
            columns[entry.name] = (column - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        else:
            columns[entry.name] = column.to_numpy(NUMPY_TYPES[entry.type])
    return columns


def assert_agrees(model, X, **options):
    session = session_of(model, **options)
    for rows in (X, X[:1], X[-7:]):
        outputs = session.run(None, feed(session, rows))
        if is_classifier(model):
            assert_allclose(outputs[-1], model.predict_proba(rows), rtol=0, atol=1e-9)
            assert_array_equal(outputs[0], model.predict(rows))
        else:
            assert_allclose(outputs[-1], model.predict(rows), rtol=1e-12, atol=1e-9)
    return session
