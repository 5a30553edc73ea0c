"""Score a learned representation against a scene's true variables, by MCC and R².

    pip install scikit-learn
    dolab generate pendulum -n 2000 --size 64 --style flat --sampling unbiased -o pendulum.h5
    python examples/score_representation.py pendulum.h5 [CODES.npy]

CODES.npy has a row of your encoder's outputs for each before picture, in the file's order. Train the encoder
on the support split only. Without it, independent components of the pixels stand in.

MCC, the mean correlation coefficient, asks for each variable in a code of its own. R² asks only that the
codes together determine it. Both are fitted on the support split, and scored on the query split.
"""

import sys

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import PCA, FastICA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import r_regression
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline

import dolab


def learn_codes(pairs, count=16):
    pixels = pairs.read("before/image").reshape(len(pairs), -1).astype(np.float32)
    encoder = make_pipeline(PCA(count, random_state=0), FastICA(random_state=0, max_iter=2000))
    return encoder.fit(pixels[pairs.positions("support")]).transform(pixels)


def correlations(codes, values):
    """The absolute Pearson correlation of each variable with each code."""
    return np.abs([r_regression(codes, variable) for variable in values.T])


def score(codes, pairs):
    """By metric, each variable's score."""
    values = pairs.read("before/values")
    support, query = pairs.positions("support"), pairs.positions("query")
    matches = linear_sum_assignment(correlations(codes[support], values[support]), maximize=True)
    scores = {"MCC": np.zeros(len(pairs.names))}  # a variable that is left without a code scores 0
    scores["MCC"][matches[0]] = correlations(codes[query], values[query])[matches]
    for name, model in ("linear R²", LinearRegression()), ("forest R²", ExtraTreesRegressor(random_state=0)):
        predicted = model.fit(codes[support], values[support]).predict(codes[query])
        scores[name] = r2_score(values[query], predicted, multioutput="raw_values")
    return scores


def main(file, codes_file=None):
    pairs = dolab.open_pairs(file)
    if not pairs.fixed_graph:
        sys.exit(f"The rows of {file} have different variables. Use a scene such as pendulum or flow.")
    codes = np.load(codes_file) if codes_file else learn_codes(pairs)
    if codes.ndim != 2 or len(codes) != len(pairs):
        sys.exit(f"The codes have the shape {codes.shape}. Give a row for each of the {len(pairs)} pictures.")
    scores = score(codes, pairs)
    table = np.column_stack(list(scores.values()))
    print(f"{'':20}" + "".join(f"{name:>12}" for name in scores))
    for name, row in (*zip(pairs.names, table, strict=True), ("mean", table.mean(axis=0))):
        print(f"{name:20}" + "".join(f"{each:12.2f}" for each in row))


if __name__ == "__main__":
    main(*sys.argv[1:])
