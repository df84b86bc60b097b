"""The learner behind every linear probe."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from hellaswag.audit.features import Features

STRENGTH = 0.1  # the inverse of the L2 penalty's
MOST_PASSES = 30  # keeps the time linear in the data


class Learner:
    """Trains afresh on any subset of the examples, and scores them all."""

    def __init__(self, features: Features, matrix: sparse.csr_array) -> None:
        dataset, owners = features.dataset, features.owners
        self._dataset, self._matrix = dataset, matrix
        self._inputs, self._targets, self._owners = matrix, dataset.labels, owners
        if not dataset.classes:
            # From the true ending less each wrong one, so that what they share cancels out.
            true = (features.starts + dataset.labels)[owners]
            wrong = np.flatnonzero(true != np.arange(len(owners)))
            self._targets = np.arange(len(wrong)) % 2  # the solver wants two classes
            signs = sparse.diags_array((2 * self._targets - 1).astype(np.float32))
            self._inputs = (signs @ (matrix[true[wrong]] - matrix[wrong])).tocsr()
            self._owners = owners[wrong]

    def table(self, training: np.ndarray) -> np.ndarray:
        """`training` marks the examples to learn from."""
        rows, classes = np.flatnonzero(training[self._owners]), len(self._dataset.classes)
        seen = np.unique(self._targets[rows])
        scores = np.zeros((self._matrix.shape[0], classes or 1))
        if classes:
            scores[:, np.setdiff1d(np.arange(classes), seen)] = -np.inf
        if len(seen) > 1 and self._matrix.shape[1]:
            model = LinearSVC(
                C=STRENGTH,
                dual=True,
                fit_intercept=bool(classes),
                tol=0.1,
                max_iter=MOST_PASSES,
                random_state=0,
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(self._inputs[rows], self._targets[rows])
            # With two classes there is one column of weights, and it is the second's.
            columns = (seen[-len(model.coef_) :]) if classes else [0]
            scores[:, columns] = self._matrix @ model.coef_.T + model.intercept_
        return self._dataset.table(scores)
