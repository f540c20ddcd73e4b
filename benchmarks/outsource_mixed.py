"""The default outsourced model beside boosted trees and logistic regression, on raw tables."""

import warnings

import numpy as np
import pandas as pd
from common import parser, print_header, print_row, timed
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import veilml


def peer(classifier, numbers, categories):
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (categories, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, classifier)


def contenders(seed):
    trees = HistGradientBoostingClassifier(
        learning_rate=0.05, max_leaf_nodes=15, max_iter=300, early_stopping=True, random_state=seed
    )
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    scaled = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore")
    return {
        "veilml": veilml.OutsourcedSVC(probability=True, random_state=seed),
        "Boosted trees": peer(trees, "passthrough", codes),
        "Logistic regression": peer(LogisticRegression(max_iter=1000), scaled, one_hot),
    }


def auc_and_seconds(model, X, X_test, y, y_test):
    seconds, _ = timed(model.fit, X, y)
    probabilities = model.predict_proba(X_test)
    if len(model.classes_) == 2:
        probabilities = probabilities[:, 1]
    return 100 * roc_auc_score(y_test, probabilities, multi_class="ovr"), seconds


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--splits", type=int, default=5)
    arguments.add_argument("--folder", default="mixed", help="of CSV files with a column `label`")
    options = arguments.parse_args()
    warnings.simplefilter("ignore", veilml.VeilWarning)
    names = list(contenders(0))
    print_header("Table", *(f"{name}, AUC" for name in names), *(f"{n}, s" for n in names[:2]))
    means = []
    for path in sorted((options.data / options.folder).glob("*.csv*")):
        X = pd.read_csv(path).drop(columns="person", errors="ignore")
        y = X.pop("label")
        runs = []
        for seed in range(options.splits):
            parts = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
            runs.append([auc_and_seconds(model, *parts) for model in contenders(seed).values()])
        aucs, seconds = np.mean(runs, axis=0).T
        means.append(aucs)
        table = f"{path.name.partition('.')[0]}, {len(X):,} × {X.shape[1]}"
        print_row(table, *aucs.round(1), *seconds[:2].round(1))
    print_row("Mean", *np.mean(means, axis=0).round(2), "", "")


if __name__ == "__main__":
    main()
