"""cleanlab's rankings of labels, from cross-validated logistic regression on embeddings."""

import json
import sys

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

given = np.load(sys.argv[1])
vectors, labels, rankings = given["vectors"], given["labels"], {}
for c in (1, 10, 100):
    probabilities = cross_val_predict(LogisticRegression(C=c, max_iter=1000), vectors, labels, method="predict_proba")
    for method in ("self_confidence", "normalized_margin", "confidence_weighted_entropy"):
        scores = get_label_quality_scores(labels, probabilities, method=method)
        rankings[f"cleanlab, C={c}, {method}"] = np.argsort(scores).tolist()
print(json.dumps(rankings))
