from pathlib import Path

import numpy as np
import onnxruntime

import adastack


def test_the_exported_model_runs(run):
    X = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
    model = adastack.AdaBoostClassifier().fit(X, X.sum(axis=1) > 0)
    adastack.save(model, "model.adastack")
    (name,) = run("export model.adastack --onnx model.onnx --json").json["inputs"]
    outputs = onnxruntime.InferenceSession("model.onnx").run(None, {name: X})
    np.testing.assert_allclose(outputs[-1], model.predict_proba(X), atol=1e-5)


def test_a_model_from_fit_is_exported_but_not_over_itself(run, fitted):
    assert "model.onnx" in run("export model.adastack --onnx model.onnx").out
    assert Path("model.onnx").stat().st_size
    assert "is an input" in run("export model.adastack --onnx model.adastack", fails=True).error


def test_a_stack_is_refused_with_the_reason(run):
    members = [("boost", adastack.AdaBoostClassifier())]
    stack = adastack.StackingClassifier(members).fit([[0.0], [1.0]] * 10, [0, 1] * 10)
    adastack.save(stack, "model.adastack")
    assert "cannot be converted" in run("export model.adastack --onnx out", fails=True).error
    assert not Path("out").exists()


def test_an_autostack_is_exported(run):
    Path("t.csv").write_text("x,y\n" + "".join(f"{n},{n * 1.5}\n" for n in range(30)))
    run("fit t.csv -t y --model stack")
    assert run("export model.adastack --onnx model.onnx --json").json["inputs"]
