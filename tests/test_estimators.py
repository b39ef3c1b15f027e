import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import texpipe
from tests.helpers import texture
from texpipe import estimators

IMAGES = np.array([texture(i, 0.5 + 2 * (i % 2), (32, 32)) for i in range(16)])
LABELS = np.array([10, 9] * 8)


@parametrize_with_checks([estimators.NRSClassifier()])
def test_nrs_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(estimators.JetCovarianceFeatures(), LogisticRegression()),
        make_pipeline(estimators.TextureFeatures("jet-covariance"), estimators.NRSClassifier()),
        estimators.LSTMClassifier(patch=16, window=4, budget=2500, patches=10),
    ],
)
def test_cross_validation(estimator):
    assert cross_val_score(estimator, IMAGES, LABELS, cv=2, error_score="raise").min() == 1


def test_a_grid_search_reaches_the_settings():
    pipeline = make_pipeline(estimators.JetTextonFeatures(sample=500), estimators.NRSClassifier())
    search = GridSearchCV(pipeline, {"jettextonfeatures__k": [2, 3]}, cv=2, error_score="raise")
    features = search.fit(list(IMAGES), LABELS).best_estimator_[0]
    assert features.transform(IMAGES).shape == (16, 2 * features.k)
    assert search.best_score_ == 1


def test_the_classifier_is_the_pipelines_model():
    fitted = estimators.TextureClassifier().fit(IMAGES[:10], LABELS[:10])
    model = texpipe.train(texpipe.Images(IMAGES[:10], ["b", "a"] * 5))
    expected = texpipe.predict(model, list(IMAGES[10:]))["probability"]
    np.testing.assert_allclose(fitted.predict_proba(IMAGES[10:]), expected)
