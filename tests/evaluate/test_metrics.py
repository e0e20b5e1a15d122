import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import binomtest, kendalltau
from sklearn.metrics import f1_score

from polilean_cli.evaluation import metrics
from polilean_cli.evaluation.compare import Assessor, Method
from polilean_cli.evaluation.truth import Truth

NAN = math.nan


def kappa(votes):
    return metrics.coder_agreement(votes, seed=0).value


def test_side_figures_give_the_first_row_of_the_papers_table():
    # 67 left, 31 right and 2 neutral sources, placed as the published precision and recall imply.
    labels = [-1] * 67 + [1] * 31 + [0] * 2
    scores = [-0.5] * 65 + [0.5] * 2 + [0.5] * 29 + [-0.5] * 2 + [-0.1] * 2
    figures = {name: round(found.value, 3) for name, found in metrics.side_metrics(labels, scores).items()}
    assert figures == {
        "accuracy": 0.94,
        "accuracy_without_neutral": round(94 / 98, 3),
        "precision_left": 0.942,
        "recall_left": 0.970,
        "f1_left": 0.956,
        "precision_right": 0.935,
        "recall_right": 0.935,
        "f1_right": 0.935,
    }


def test_a_zero_meets_only_a_zero_and_a_missing_value_does_not_count():
    assert metrics.accuracy([0, 0, 1, 1, NAN, -1], [0, 0.1, 0, 0.2, 1, NAN]).value == 2 / 4


def test_a_side_that_nobody_is_placed_on_has_no_precision():
    figures = metrics.side_metrics([-1, 1], [0.3, 0.4])
    assert math.isnan(figures["precision_left"].value)
    assert figures["recall_left"].value == figures["f1_left"].value == 0


@given(st.integers(0, 500), st.integers(1, 500))
def test_shares_have_wilsons_interval(hits, total):
    hits = min(hits, total)
    expected = binomtest(hits, total).proportion_ci(method="wilson")
    assert metrics.proportion(hits, total) == pytest.approx((hits / total, expected.low, expected.high))


def test_rank_figures_match_a_count_of_pairs():
    # Of six pairs four agree, one disagrees and one is tied in the labels.
    assert metrics.tau([1, 2, 2, 3, NAN], [1, 2, 4, 3, 9], 0) == pytest.approx(((4 - 1) / math.sqrt(5 * 6), -1, 1))
    assert metrics.spearman([1, 2, 30], [1, 9, 2], 0).value == pytest.approx(0.5)
    assert metrics.pearson_r([1, 2, 3], [1, 3, 2]) == pytest.approx(0.5)
    assert math.isnan(metrics.tau([1, 1, 1], [1, 2, 3], 0).value)
    assert math.isnan(metrics.pearson_r([0.1, 0.1, 0.1], [1, 2, 3]))


@pytest.mark.parametrize("size", [500, 20_000])
def test_the_resampled_interval_has_the_width_that_theory_gives(size):
    labels, noise = np.random.default_rng(0).normal(size=(2, size))
    found = metrics.pearson(labels, labels + noise, seed=1)
    assert found.high - found.low == pytest.approx(2 * 1.96 * (1 - 0.5) / math.sqrt(size), rel=0.15)
    assert found == metrics.pearson(labels, labels + noise, seed=1)


def test_fleiss_kappa_matches_a_case_worked_by_hand():
    # Agreeing pairs: 1, 1/3, 1/3 and 0, so 5/12. Shares 6/12, 2/12 and 4/12, so 7/18 by chance.
    votes = [[3, 0, 0], [2, 0, 1], [0, 1, 2], [1, 1, 1]]
    assert kappa(votes) == pytest.approx((5 / 12 - 7 / 18) / (1 - 7 / 18))
    assert kappa([*votes, [1, 0, 0], [0, 0, 0]]) == kappa(votes)


def test_fleiss_kappa_at_its_limits():
    assert kappa([[2, 0, 0], [0, 0, 5]]) == 1
    assert kappa([[1, 0, 1], [1, 0, 1]]) == -1
    assert math.isnan(kappa([[2, 0, 0], [3, 0, 0]]))


def test_a_row_and_the_study_are_compared_on_the_same_accounts():
    sides = np.array([-1.0, -1, 1, 1])
    study = Method("study", np.array([-1, 1, 1, NAN]), None)
    assessor = Assessor("sources", Truth(np.arange(4), sides, sides, sides, {}), study, seed=0)
    row = assessor.sides(Method("other", np.array([-1, NAN, -1, 1]), None))
    assert (row["accounts"], row["accuracy"].value, row["study_accuracy"].value) == (2, 0.5, 1)


@pytest.mark.parametrize("size", [500, 20_000])
def test_taus_interval_has_the_width_that_theory_gives(size):
    found = metrics.tau(*np.random.default_rng(0).normal(size=(2, size)), seed=1)
    assert found.high - found.low == pytest.approx(2 * 1.96 * 2 / 3 / math.sqrt(size), rel=0.1)


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0, 1, 2, NAN])), min_size=3, max_size=6))
def test_party_alone_is_the_mean_tau_over_every_order_within_the_parties(accounts):
    labels, parties = np.array(accounts, float).T
    members = [np.flatnonzero(np.nan_to_num(parties, nan=3) == party) for party in range(4)]
    members = sorted(filter(len, members), key=lambda own: labels[own].mean())
    assume(len({labels[own].mean() for own in members}) == len(members))
    orders = itertools.product(*map(itertools.permutations, members))
    taus = [kendalltau(labels[np.concatenate(order)], range(len(labels))).statistic for order in orders]
    assert metrics.party_tau(labels, parties, seed=0).value == pytest.approx(np.mean(taus), nan_ok=True)


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 1, 2, 3, NAN])), min_size=1))
def test_macro_f1_is_scikit_learns_over_the_labelled_camps(accounts):
    labels, found = np.array(accounts, float).T
    expected = f1_score(labels, np.nan_to_num(found, nan=9), labels=np.unique(labels), average="macro")
    value, low, high = metrics.macro_f1(metrics.confusion(labels, found, 4), seed=0)
    assert value == pytest.approx(expected)
    assert 0 <= low <= value <= high <= 1 and low < high


@pytest.mark.parametrize(("camps", "accounts", "accuracy"), [(2, 100, 0.98), (5, 500, 0.7)])
def test_macro_f1s_interval_covers_the_truth_without_being_much_too_wide(camps, accounts, accuracy):
    random, sizes = np.random.default_rng(0), 1 / np.arange(1, camps + 1)
    shares = (sizes / sizes.sum())[:, None] * (accuracy * np.eye(camps, camps + 1) + (1 - accuracy) / (camps + 1))
    truth = np.mean(2 * shares.diagonal() / (shares.sum(axis=1) + shares.sum(axis=0)[:-1]))
    samples = random.multinomial(accounts, shares.ravel(), 200).reshape(-1, *shares.shape)
    values, lows, highs = np.array([metrics.macro_f1(counts, seed=0) for counts in samples]).T
    assert np.mean((lows <= truth) & (truth <= highs)) >= 0.92
    assert np.mean(highs - lows) < 1.6 * 2 * 1.96 * values.std()


def test_the_mean_of_two_like_estimates_is_surer_by_the_root_of_two():
    mean = metrics.mean_of([metrics.Estimate(0.2, 0.1, 0.4), metrics.Estimate(0.4, 0.3, 0.6)])
    assert mean == pytest.approx((0.3, 0.3 - 0.1 / math.sqrt(2), 0.3 + 0.2 / math.sqrt(2)))
