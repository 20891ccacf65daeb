"""Draw the pictures in docs/images. Run it from anywhere: python docs/draw_images.py"""

import io
from pathlib import Path

import matplotlib.pyplot as plt
import polars as pl
from PIL import Image
from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split

from adastack import AdaBoostClassifier, plot
from adastack.explain import trace

DOCS = Path(__file__).parent

PATIENTS = pl.DataFrame(
    {
        "chest pain": ["yes", "no", "yes", "yes", "no", "no", "yes", "yes"],
        "blocked arteries": ["yes", "yes", "no", "yes", "yes", "yes", "no", "yes"],
        "weight": [205, 180, 210, 167, 156, 125, 168, 172],
    }
)
DIAGNOSES = ["ill"] * 4 + ["well"] * 4


def save(name):
    """With a palette of colours, a picture takes a third of the space."""
    drawing = io.BytesIO()
    plt.savefig(drawing, dpi=100)
    plt.close()
    picture = Image.open(drawing).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    picture.save(DOCS / "images" / f"{name}.png", optimize=True)


def patients():
    rounds = trace(AdaBoostClassifier(n_estimators=3), PATIENTS, DIAGNOSES)
    plot.weights_by_round(rounds)
    save("patients-weights")
    features = ["weight", "chest pain"]
    plot.decision_boundary(rounds.model, PATIENTS, DIAGNOSES, features=features, rounds=[1, 2, 3])
    save("patients-boundary")


def moons():
    X, y = make_moons(1_200, noise=0.25, random_state=0)
    X, X_val, y, y_val = train_test_split(X, y, train_size=300, random_state=0)
    model = AdaBoostClassifier(n_estimators=300).fit(X, y)
    plot.decision_boundary(model, X, y, rounds=[1, 5, 100])
    save("moons-boundary")
    plot.error_by_round(model, X, y, X_val, y_val)
    save("moons-error")


def titanic():
    X = pl.read_csv(DOCS.parent / "examples" / "titanic.csv").rename(
        {"pclass": "ticket class", "sibsp": "siblings and spouses", "parch": "parents and children"}
    )
    y = X.drop_in_place("survived").replace_strict({0: "dying", 1: "surviving"})
    model = AdaBoostClassifier(algorithm="logit", n_estimators=100, learning_rate=0.1).fit(X, y)
    plot.shapes(
        model,
        X,
        features=[
            "sex",
            "ticket class",
            "age",
            "siblings and spouses",
            "parents and children",
            "fare",
        ],
    )
    plt.suptitle("Who survived the Titanic: what 100 boosted stumps make of each column")
    save("titanic-shapes")


if __name__ == "__main__":
    patients()
    moons()
    titanic()
