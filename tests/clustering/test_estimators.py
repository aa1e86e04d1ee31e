import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.mixture import GaussianMixture

from wsncosim.algorithms.clustering import estimators, mixture, moments
from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.improved import merge_samples
from wsncosim.algorithms.clustering.memory import Memory
from wsncosim.algorithms.clustering.scoring import agreement, best_matching

COVARIANCE = np.array([[4.0, 1.0, 0.0], [1.0, 2.0, -0.5], [0.0, -0.5, 1.0]])
RIDGE = 0.001 * np.eye(3)
small_whole = st.integers(-5, 5).map(float)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def moments_of(*groups):
    return moments.Moments(
        np.array([float(len(group)) for group in groups]),
        np.array([group.mean(axis=0) for group in groups]),
        np.array([np.cov(group.T, bias=True) for group in groups]),
    )


@given(arrays(float, st.tuples(st.integers(1, 9), st.integers(1, 4)), elements=small_whole))
def test_median_and_mad_equal_numpy_and_scipy(vectors):
    centre = estimators.median(vectors)
    np.testing.assert_array_equal(centre, np.median(vectors, axis=0))
    deviation = stats.median_abs_deviation(vectors, scale="normal")
    found = estimators.mad_variances(vectors - centre)
    np.testing.assert_allclose(found, deviation**2 + 0.001, rtol=1e-3)


def test_sample_scatter_is_the_covariance_plus_the_offset_of_the_median(rng):
    vectors = rng.exponential(size=(12, 3))
    centre = np.median(vectors, axis=0)
    offset = vectors.mean(axis=0) - centre
    expected = np.cov(vectors.T) + 12 / 11 * np.outer(offset, offset) + RIDGE
    np.testing.assert_allclose(estimators.sample_scatter(vectors - centre), expected, rtol=2e-5)


@pytest.mark.parametrize("features", [1, 3, 12])
def test_huber_constants_equal_their_integrals(features):
    threshold, divisor = estimators.huber_constants(features)
    law = stats.chi2(features)
    assert law.cdf(threshold) == pytest.approx(0.9)
    clipped_mean = law.expect(lambda g: g, ub=threshold) + threshold * law.sf(threshold)
    assert divisor == pytest.approx(clipped_mean / features)


def test_huber_finds_a_normal_covariance_and_ignores_how_far_outliers_are(rng):
    residuals = rng.multivariate_normal(np.zeros(3), COVARIANCE, 40_000)
    found = estimators.huber_scatter(residuals, np.eye(3), 20)
    np.testing.assert_allclose(found, COVARIANCE, atol=0.06)
    near, far = (
        estimators.huber_scatter(np.vstack([residuals[:500], [[at] * 3] * 5]), np.eye(3), 30)
        for at in (1e2, 1e6)
    )
    np.testing.assert_allclose(near, far)
    np.testing.assert_allclose(far, COVARIANCE, atol=0.6)


def test_k_medians_finds_the_best_of_all_partitions(rng):
    vectors = rng.normal(size=(8, 2))
    parts = (np.array((True, *bits)) for bits in itertools.product([True, False], repeat=7))
    least = min(
        sum(np.abs(v - np.median(v, axis=0)).sum() for v in (vectors[part], vectors[~part]))
        for part in parts
        if not part.all()
    )
    centres = estimators.k_medians(vectors, 2, 40, rng)
    assert cdist(vectors, centres, "cityblock").min(axis=1).sum() == pytest.approx(least)


@given(arrays(float, (2, 4, 2), elements=small_whole))
def test_alignment_is_the_best_of_all_orders(pair):
    reference, centres = pair
    orders = map(list, itertools.permutations(range(4)))
    least = min(((reference - centres[order]) ** 2).sum() for order in orders)
    assert ((reference - centres[estimators.alignment(reference, centres)]) ** 2).sum() == least


def test_greedy_alignment_serves_the_first_class_first():
    reference, centres = np.array([[0.0], [1.0]]), np.array([[0.9], [-1.0]])
    assert estimators.alignment(reference, centres, greedy=True).tolist() == [0, 1]
    assert estimators.alignment(reference, centres).tolist() == [1, 0]


def test_combination_weighs_by_inverse_squared_distance_and_skips_empty_classes():
    own = np.array([[0.0, 1.0], [5.0, 2.0], [7.0, 3.0]])
    empty = [np.nan, np.nan]
    others = np.array([[[1.0, 6.0], empty, [7.0, 5.0]], [[2.0, 11.0], empty, empty]])
    # The first class's weights are 1 and 1/4, or 0.8 and 0.2.
    expected = [[0.75 * 1.2, 0.25 + 0.75 * 7], [5, 2], [7, 0.25 * 3 + 0.75 * 5]]
    np.testing.assert_allclose(estimators.combine(own, others, 1, alpha=0.25), expected)
    np.testing.assert_array_equal(estimators.combine(own, others[:0], 1, alpha=0.25), own)


@pytest.mark.parametrize("scatter", [COVARIANCE, np.diag(COVARIANCE)])
def test_distances_equal_scipy(rng, scatter):
    vectors, centres = rng.normal(size=(9, 3)), rng.normal(size=(2, 3))
    rule = Classifier(centres, np.array([scatter, scatter]))
    inverse = np.linalg.inv(scatter if scatter.ndim == 2 else np.diag(scatter))
    expected = cdist(vectors, centres, "mahalanobis", VI=inverse) ** 2
    np.testing.assert_allclose(rule.distances(vectors), expected)


def test_memory_forgets_by_time_step_and_keeps_the_centre_of_an_emptied_class():
    memory = Memory(Classifier.euclidean(np.zeros((2, 1))), "mad")
    memory.add(1, np.array([[9.0], [1.0], [2.0]]), np.array([1, 0, 0]))
    memory.add(2, np.array([[4.0], [8.0]]), np.array([0, 0]))
    np.testing.assert_allclose(memory.adapt(1), [[3, (1.483 * 1.5) ** 2 + 0.001], [9, 1.001]])
    np.testing.assert_allclose(memory.adapt(3), [[5, (1.483 * 3) ** 2 + 0.001], [9, 1.001]])
    assert np.isnan(memory.message()).tolist() == [False, False, True, True]


def test_averaged_and_running_moments_are_those_of_all_vectors(rng):
    vectors = rng.uniform(size=(60, 3))
    whole = moments_of(vectors)
    averaged = moments.average([moments_of(vectors[:20]), moments_of(vectors[20:])])
    learner = moments.Learner(moments_of(vectors[:40]), window=None)
    for vector in [*vectors[40:], np.full(3, 50.0)]:
        learner.adapt(vector, 0)
    for found in (averaged, learner.moments):
        np.testing.assert_allclose(found.means, whole.means)
        np.testing.assert_allclose(found.covariances, whole.covariances)
    assert (averaged.counts[0], learner.moments.counts[0]) == (30, 60)


def test_the_mixture_equals_scikit_learn_on_clean_classes(rng):
    groups = [rng.multivariate_normal([at, 0, 0], COVARIANCE, n) for at, n in ((0, 900), (9, 500))]
    vectors = np.vstack(groups)
    found = mixture.find_classes(vectors, 2, 2, rng)
    theirs = GaussianMixture(2, tol=1e-6, random_state=0).fit(vectors)
    mine, order = np.argsort(found.counts), np.argsort(theirs.weights_)
    np.testing.assert_allclose(found.means[mine], theirs.means_[order], atol=0.05)
    np.testing.assert_allclose(found.covariances[mine], theirs.covariances_[order], atol=0.15)


def test_separation_equals_the_bhattacharyya_integral():
    x, step = np.linspace(-30, 30, 6001, retstep=True)
    overlap = np.sqrt(stats.norm.pdf(x, 0, 1) * stats.norm.pdf(x, 3, 2)).sum() * step
    clusters = moments.Moments(np.ones(3), np.c_[[0.0, 3, 20]], np.reshape([1.0, 4, 1], (3, 1, 1)))
    assert mixture.least_separation(clusters) == pytest.approx(-np.log(overlap))


@given(st.lists(st.integers(0, 30), min_size=2, max_size=5))
def test_merged_samples_are_bounded_and_repeat_nothing(counts):
    rows = np.split(np.c_[np.arange(sum(counts))], np.cumsum(counts)[:-1])
    merged = (np.uint32(0), rows[0][:0])
    for own in rows:
        merged = merge_samples(merged, (np.uint32(len(own)), own[:20]), most=20)
    assert merged[0] == sum(counts)
    assert len(merged[1]) == len(np.unique(merged[1])) == min(sum(counts), 20)


def test_merged_samples_keep_the_shares_of_what_they_stand_for():
    many, few = (np.uint32(900), np.ones((100, 1))), (np.uint32(100), np.zeros((100, 1)))
    assert merge_samples(many, few, most=100)[1].sum() == 90


def test_matching_is_one_to_one_and_agreement_counts_pairs():
    labels, true = np.array([0, 0, 0, 1, 1, 2]), np.array([1, 1, 1, 1, 1, 0])
    assert best_matching(labels, true, 3).tolist() == [1, -2, 0]
    assert agreement(np.array([[0, 0], [0, 0], [0, 1]])) == pytest.approx((1 + 1 / 3) / 2)
