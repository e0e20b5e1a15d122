from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from polilean_cli.evaluation import baselines
from polilean_cli.evaluation.baselines import Unavailable
from polilean_cli.evaluation.metrics import accuracy


def anchored(size, left=0, right=-1):
    anchors = np.zeros(size)
    anchors[[left, right]] = -1, 1
    return anchors


def two_cliques(size):
    graph = np.kron(np.eye(2), np.ones((size, size))) - np.eye(2 * size)
    graph[size - 1, size] = graph[size, size - 1] = 1
    return sparse.csr_array(graph)


def test_pca_projects_the_columns_of_a_on_their_main_direction():
    A = np.outer([3, 4], [2, 1, 0, 1]) / 5
    assert baselines.principal_component(A, anchored(4, 0, 2), standardize=False) == pytest.approx([-1, 0, 1, 0])


def test_standardized_pca_ignores_popularity_and_leaves_out_a_flat_column():
    A = np.array([[9.0, 0.2, 0, 1, 0.1], [1, 0.1, 0, 9, 0.2]])
    scores = baselines.principal_component(A, anchored(5), standardize=True)
    assert scores == pytest.approx(np.sqrt(2) * np.array([-1, -1, np.nan, 1, 1]), nan_ok=True)


def test_the_eigenvector_of_a_path_is_a_cosine_whatever_island_lies_beside_it():
    path = np.eye(6, k=1) + np.eye(6, k=-1) + np.eye(6)
    scores = baselines.fiedler_vector(sparse.block_diag([path, np.ones((2, 2))], "csr"), anchored(8, 0, 5), seed=0)
    assert scores[:6] == pytest.approx(-np.cos(np.pi * (np.arange(6) + 0.5) / 6) / np.sqrt(3))
    assert np.isnan(scores[6:]).all()


def test_the_eigenvector_of_a_large_graph_finds_its_two_halves():
    random, half = np.random.default_rng(0), 1100
    one = np.repeat(np.arange(2 * half), 20)
    other = (one // half * half + random.integers(half, size=len(one)) + half * (random.random(len(one)) < 0.05)) % 2200
    graph = sparse.csr_array((np.ones(len(one)), (one, other)))
    scores = baselines.fiedler_vector(graph + graph.T, anchored(2 * half), seed=0)
    assert accuracy(np.repeat([-1, 1], half), scores).value == 1


def test_sparse_correspondence_analysis_matches_the_textbooks_dense_one():
    counts = np.random.default_rng(0).poisson(1.0, (40, 9))
    shares = counts / counts.sum()
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    _, values, vectors = np.linalg.svd((shares - expected) / np.sqrt(expected))
    axis = values[0] * vectors[0] / np.sqrt(shares.sum(axis=0))
    with_strays = sparse.block_diag([np.vstack([counts, 7 * np.eye(9)[:3]]), np.ones((2, 2)), [[0]]], "csr")
    scores = baselines.correspondence(sparse.csr_array(with_strays), anchored(12, 0, 8), seed=0)
    assert scores[:9] == pytest.approx(axis * np.sign(axis[8] - axis[0]))
    assert np.isnan(scores[9:]).all()


def test_the_anchors_choose_the_axis_when_a_small_bloc_takes_the_first():
    counts = sparse.block_diag([np.ones((20, 5)), np.ones((20, 5)), np.ones((10, 2))]).toarray()
    counts[:8, 5] = counts[20:28, 4] = counts[40, 4] = 1
    sides = np.repeat([-1, 1], 5)
    first, chosen = (baselines.correspondence(sparse.csr_array(counts), anchored(12, 0, 9), 0, axes) for axes in (1, 5))
    assert abs(first[10]) > 5 * abs(first[:10]).max()
    assert accuracy(sides, chosen[:10]).value == 1


@pytest.mark.parametrize("left", [-1, 1])
def test_modularity_parts_two_cliques_and_the_anchors_alone_say_which_is_left(left):
    scores = baselines.modularity_vector(two_cliques(5), -left * anchored(10), seed=0)
    assert np.sign(scores).tolist() == [left] * 5 + [-left] * 5


def test_label_propagation_outvotes_a_wrong_start_and_keeps_the_sides_apart():
    start = np.array([1.0] * 5 + [-1] + [-1] * 5 + [1])
    start[[0, 5, 11]] = -1, 1, np.nan
    scores = baselines.propagate_labels(two_cliques(6), start, seed=0)
    assert scores == pytest.approx([1] * 6 + [-1] * 5 + [np.nan], nan_ok=True)


def test_the_svm_learns_what_accounts_share_and_cannot_recall_their_own_labels():
    random = np.random.default_rng(0)
    labels = random.choice([-1.0, 1.0], 200)
    # With a hashtag of its own for each account, a model that saw a label would give it back.
    own = np.eye(200)
    assert accuracy(labels, baselines.hashtag_svm(sparse.csr_array(own), labels, seed=0)).value < 0.6
    telling = sparse.csr_array(np.column_stack([own, labels < 0, labels > 0]))
    assert accuracy(labels, baselines.hashtag_svm(telling, np.append(labels[:-1], np.nan), seed=0)).value == 1


def test_the_nearest_anchor_places_an_account_by_its_own_links_or_by_its_audience():
    # Sources 0 to 8 are three camps of three, and users 9 to 38 retweet their own camp's.
    camps = np.concatenate([np.repeat([0, 1, 2], 3), np.repeat([0, 1, 2], 10)])
    links = np.zeros((42, 42))
    links[9:39, :9] = camps[9:, None] == camps[:9]
    links[[9, 19, 29], [3, 6, 0]] = 1
    # Account 39 retweets one source, 40 is no source but has an audience, and 41 has no link.
    links[39, 7] = links[20:23, 40] = 1
    anchors = np.full(42, -1)
    anchors[[0, 3, 6]] = 0, 1, 2
    found = baselines.nearest_anchor(sparse.csr_array(links), np.arange(9), anchors, axes=2, seed=0)
    assert found == pytest.approx([*camps, 2, 1, np.nan], nan_ok=True)


@given(arrays(float, (8, 8), elements=st.sampled_from([0, 1])), st.integers(2, 5))
@example(np.ones((8, 8)), 2)
def test_on_any_small_graph_a_baseline_gives_camps_or_says_why_not(links, count):
    anchors, links = np.where(np.arange(8) < count, np.arange(8), -1), sparse.csr_array(links)
    found = list(baselines.propagate_camps(links, anchors, count))
    assert all(camps[:count].tolist() == list(range(count)) for camps in found)
    with suppress(Unavailable):
        found.append(baselines.nearest_anchor(links, np.arange(5), anchors, count - 1, seed=0))
    assert all(set(camps[np.isfinite(camps)]) <= set(range(count)) for camps in found)


def test_propagation_reaches_along_a_chain_but_not_to_an_island():
    chain = sparse.block_diag([np.eye(28, k=1), np.ones((2, 2))], "csr")
    anchors = np.array([0, *[-1] * 26, 1, -1, -1])
    for found in baselines.propagate_camps(sparse.csr_array(chain), anchors, 2):
        assert found == pytest.approx([0] * 14 + [1] * 14 + [np.nan] * 2, nan_ok=True)


def test_balanced_propagation_keeps_a_camp_with_many_anchors_from_swallowing_the_other():
    links = np.kron([[1, 0.3], [0.3, 1]], np.ones((10, 10)))
    anchors = np.array([0] * 8 + [-1] * 11 + [1])
    plain, balanced = baselines.propagate_camps(sparse.csr_array(links), anchors, 2)
    assert plain[10:].tolist() == [0] * 9 + [1]
    assert balanced[10:].tolist() == [1] * 10


def test_a_baseline_without_its_data_says_what_it_needs():
    with pytest.raises(Unavailable, match="two or more events"):
        baselines.principal_component(np.ones((1, 4)), anchored(4), standardize=False)
    with pytest.raises(Unavailable, match="of each side"):
        baselines.hashtag_svm(sparse.eye_array(8, format="csr"), np.ones(8), seed=0)
    with pytest.raises(Unavailable, match="linked"):
        baselines.modularity_vector(sparse.csr_array((4, 4)), anchored(4), seed=0)
