"""Credit scoring on generated loans: from a table to a scorecard, decisions and adverse reasons.

Run it with `python examples/credit_scoring.py`, and add a path to write the report there.
"""

import sys

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.metrics import make_scorer
from sklearn.model_selection import train_test_split

from adastack import AutoBoostClassifier, explain

GRADES = ["AAA", "AA", "A", "BBB", "BB", "B", "C"]  # best first, which is not their sorted order
COST_OF_A_BAD_LOAN, COST_OF_A_LOST_CUSTOMER = 8, 1


def make_loans(n_rows):
    """Return the applications, and whether each loan went "bad". About 6% do."""
    random = np.random.default_rng(0)
    grade = random.binomial(len(GRADES) - 1, 0.4, n_rows)
    income = random.lognormal(10.7, 0.45, n_rows).round(-2)
    utilisation = random.beta(2, 3, n_rows).round(2)
    late_payments = random.poisson(0.1 + 0.1 * grade)
    is_tenant = random.random(n_rows) < 0.45
    log_odds = -5.6 + 0.45 * grade + 2.5 * utilisation + 0.5 * late_payments + 0.4 * is_tenant
    log_odds -= 0.9 * (np.log(income) - 10.7)
    income[random.random(n_rows) < 0.08] = np.nan
    X = pl.DataFrame(
        {
            "grade": pl.Series(np.take(GRADES, grade), dtype=pl.Enum(GRADES)),
            "income": income,
            "utilisation": utilisation,
            "late_payments": late_payments,
            "home": np.where(is_tenant, "rented", "owned"),
        }
    )
    return X, np.where(random.random(n_rows) < expit(log_odds), "bad", "good")


def mean_cost(y_true, y_pred):
    granted_bad = (y_true == "bad") & (y_pred == "good")
    declined_good = (y_true == "good") & (y_pred == "bad")
    return np.mean(COST_OF_A_BAD_LOAN * granted_bad + COST_OF_A_LOST_CUSTOMER * declined_good)


def fit_model(X, y):
    return AutoBoostClassifier(
        additive=True,  # one shape for each feature, so that the scorecard is the whole model
        max_bins=6,  # and a short one
        # Constraints are on the probability of the second class in sorted order: "good".
        monotonic_cst={"grade": -1, "income": 1, "utilisation": -1, "late_payments": -1},
        scoring=make_scorer(mean_cost, greater_is_better=False),  # tunes the threshold
        cv=3,
        random_state=0,
    ).fit(X, y)


def adverse_reasons(model, X):
    """The declined applications, each with up to three things that counted against it."""
    declined = X.with_row_index("application").filter(model.predict(X) == "bad")
    return declined.select("application").hstack(explain.reasons(model, declined, towards="bad"))


def main(n_rows=20_000, report_path=None):
    X, y = make_loans(n_rows)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    model = fit_model(X_train, y_train)
    print("The scorecard, with the evidence of held-out loans:\n")
    print(explain.scorecard(model, X_test, y_test, positive="good", decimals=0))

    print(f"\nA loan is declined if its chance of going bad is over {1 - model.threshold_:.1%}.")
    print(f"Cost per application, granting all: {mean_cost(y_test, np.array('good')):.3f}")
    print(f"Cost per application, with the card: {mean_cost(y_test, model.predict(X_test)):.3f}")

    print("\nWhy the first few were declined:")
    print(adverse_reasons(model, X_test).head().select("application", "^(reason|value)_.$"))
    if report_path:
        explain.report(model, X_test, y_test, report_path, target="loan")


if __name__ == "__main__":
    main(report_path=sys.argv[1] if len(sys.argv) > 1 else None)
