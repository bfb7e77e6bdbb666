"""What `lobule classify FILE --out OUT` does for WDBC, written with pandas and scikit-learn.

Run as: python classify_peer.py MODEL.joblib FILE OUT. It gives the probability, the decision and
three drivers. It skips Lobule's checks of the file's form and of each row's consistency.
"""

import sys

import joblib
import numpy as np
import pandas as pd


def ensemble(model, values):
    rows = model["scaler"].transform(np.sqrt(values))
    total = sum(
        slope * one.decision_function(rows) + shift for one, slope, shift in model["members"]
    )
    low_slope, high_slope, shift = model["calibration"]
    log_odds = high_slope * np.logaddexp(0, total) - low_slope * np.logaddexp(0, -total) + shift
    return rows, (1 / (1 + np.exp(-log_odds))).round(6)


def main(model_path, table_path, out_path):
    model = joblib.load(model_path)
    table = pd.read_csv(table_path, dtype={"id": str})
    values = table[model["features"]].to_numpy()
    rows, probability = ensemble(model, values)
    probability[((values < model["low"]) | (values > model["high"])).any(axis=1)] = np.nan
    cleared, flagged = probability < model["below"], probability > model["above"]
    second, opinion = model["scale_free"], np.full(len(values), np.nan)
    if (decided := cleared | flagged).any():
        proportions = values[decided] / values[decided, :1] ** model["length_powers"]
        opinion[decided] = ensemble(second, proportions[:, 1:])[1]
    cleared &= opinion < second["below"]
    cases = [np.isnan(probability), cleared, flagged & (opinion > 0.5)]
    results = pd.DataFrame({"id": table["id"], "probability": probability})
    results["decision"] = np.select(
        cases, ["cannot_assess", "benign", "malignant"], "indeterminate"
    )
    pushes = rows * model["members"][0][0].coef_ * np.where(probability >= 0.5, 1, -1)[:, None]
    for rank, features in enumerate(np.argsort(-pushes, axis=1)[:, :3].T, start=1):
        results[f"driver_{rank}"] = pd.Categorical.from_codes(features, model["features"])
    results.to_csv(out_path, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
