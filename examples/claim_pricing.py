"""Claim pricing on generated policies: frequency with exposure, times severity, as rating tables.

Run it with `python examples/claim_pricing.py`, and add a path to write a report there.
"""

import sys

import numpy as np
import polars as pl

from adastack import AutoBoostRegressor, explain

FEATURES = ["driver_age", "area", "engine_kw"]
AREA_FACTORS = {"country": 0.7, "town": 1.0, "city": 1.5}


def make_policies(n_rows, seed):
    """Each policy was in force for some `years`. Only generated data has a `true_premium`."""
    random = np.random.default_rng(seed)
    age, engine_kw = random.integers(18, 85, n_rows), random.integers(4, 20, n_rows) * 10
    area = random.choice(list(AREA_FACTORS), n_rows)
    years = random.uniform(0.05, 1, n_rows)
    frequency = 0.15 * (1 + 2.5 * np.exp((18 - age) / 8)) * np.vectorize(AREA_FACTORS.get)(area)
    severity = 1_500 * (engine_kw / 100) ** 0.7
    claims = random.poisson(frequency * years)
    return pl.DataFrame(
        {
            "driver_age": age,
            "area": area,
            "engine_kw": engine_kw,
            "years": years,
            "claims": claims,
            "cost": random.gamma(2 * claims, severity / 2),
            "true_premium": frequency * severity,
        }
    )


def fit_models(policies):
    """Each target is a ratio, and is weighted by what it was divided by: its exposure."""
    settings = {"additive": True, "max_bins": 8, "cv": 3, "random_state": 0}
    frequency = AutoBoostRegressor(loss="poisson", monotonic_cst={"driver_age": -1}, **settings)
    frequency.fit(policies[FEATURES], policies["claims"] / policies["years"], policies["years"])

    claimed = policies.filter(pl.col("claims") > 0)
    severity = AutoBoostRegressor(loss="gamma", monotonic_cst={"engine_kw": 1}, **settings)
    severity.fit(claimed[FEATURES], claimed["cost"] / claimed["claims"], claimed["claims"])
    return frequency, severity


def pure_premium(frequency, severity, policies):
    """The expected cost of a year's claims."""
    return frequency.predict(policies) * severity.predict(policies)


def main(n_rows=40_000, report_path=None):
    frequency, severity = fit_models(make_policies(n_rows, seed=0))
    test = make_policies(n_rows // 2, seed=1)
    claims_a_year, claimed = test["claims"] / test["years"], test.filter(pl.col("claims") > 0)
    print("Claims a year. The weight is the held-out policies' years:\n")
    print(explain.scorecard(frequency, test, claims_a_year, sample_weight=test["years"]))
    print("\nThe cost of a claim. The weight is the number of held-out claims:\n")
    cost_a_claim = claimed["cost"] / claimed["claims"]
    print(explain.scorecard(severity, claimed, cost_a_claim, sample_weight=claimed["claims"]))

    premium = pure_premium(frequency, severity, test)
    expected = premium @ test["years"].to_numpy()
    print(f"\nHeld-out claims cost {test['cost'].sum():,.0f}, and {expected:,.0f} was expected.")
    print(f"\nWhat raises the frequency of the dearest policy, at {premium.max():,.0f} a year:")
    print(explain.reasons(frequency, test[int(premium.argmax())], top=2, towards="up"))
    if report_path:
        options = {"sample_weight": test["years"], "target": "claims a year"}
        explain.report(frequency, test[FEATURES], claims_a_year, report_path, **options)


if __name__ == "__main__":
    main(report_path=sys.argv[1] if len(sys.argv) > 1 else None)
