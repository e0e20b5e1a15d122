import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from polilean_cli.evaluation import metrics
from polilean_cli.evaluation.table import Method, Truth, assess

NAN = math.nan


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
    assert metrics.kendall_tau([1, 2, 2, 3, NAN], [1, 2, 4, 3, 9]) == pytest.approx((4 - 1) / math.sqrt(5 * 6))
    assert metrics.pearson_r([1, 2, 3], [1, 3, 2]) == pytest.approx(0.5)
    assert math.isnan(metrics.kendall_tau([1, 1, 1], [1, 2, 3]))
    assert math.isnan(metrics.pearson_r([0.1, 0.1, 0.1], [1, 2, 3]))


@pytest.mark.parametrize("size", [500, 20_000])
def test_the_resampled_interval_has_the_width_that_theory_gives(size):
    labels, noise = np.random.default_rng(0).normal(size=(2, size))
    found = metrics.rank_metrics(labels, labels + noise, seed=1)["r"]
    assert found.high - found.low == pytest.approx(2 * 1.96 * (1 - 0.5) / math.sqrt(size), rel=0.15)
    assert found == metrics.rank_metrics(labels, labels + noise, seed=1)["r"]


def test_fleiss_kappa_matches_a_case_worked_by_hand():
    # Agreeing pairs: 1, 1/3, 1/3 and 0, so 5/12. Shares 6/12, 2/12 and 4/12, so 7/18 by chance.
    votes = [[3, 0, 0], [2, 0, 1], [0, 1, 2], [1, 1, 1]]
    assert metrics.fleiss_kappa(votes) == pytest.approx((5 / 12 - 7 / 18) / (1 - 7 / 18))
    assert metrics.fleiss_kappa([*votes, [1, 0, 0], [0, 0, 0]]) == metrics.fleiss_kappa(votes)


def test_fleiss_kappa_at_its_limits():
    assert metrics.fleiss_kappa([[2, 0, 0], [0, 0, 5]]) == 1
    assert metrics.fleiss_kappa([[1, 0, 1], [1, 0, 1]]) == -1
    assert math.isnan(metrics.fleiss_kappa([[2, 0, 0], [3, 0, 0]]))


def test_a_row_and_the_study_are_compared_on_the_same_accounts():
    truth = Truth(np.array([-1.0, -1, 1, 1]), {})
    row = assess(Method("other", np.array([-1, NAN, -1, 1])), np.array([-1, 1, 1, NAN]), truth, seed=0)
    assert (row.accounts, row.sides["accuracy"].value, row.study_accuracy) == (2, 0.5, 1)
