"""The methods that the paper's section 5.3 compares with, correspondence analysis and label propagation.

Those for two camps give one score an account: negative for the first camp, NaN where they have nothing to go on.
Their `anchors` holds -1 for an anchor of the first camp, 1 for one of the second and 0 elsewhere. Those for any
number of camps give each account's camp as a number or NaN, from `given`, which holds an anchor's camp and -1
elsewhere. Only the SVM sees labels.
"""

import random
import warnings
from collections.abc import Iterable, Sequence

import igraph
import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, eigsh, lobpcg
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import pairwise_distances_argmin
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize, scale
from sklearn.svm import LinearSVC

from polilean_cli.arrays import Floats, Integers, Mask, ratio

_LARGEST_DENSE = 2000
_LEAST_INERTIA = 1e-7
_FOLDS = 10
_MIN_LABELS = 3
# Run until it settles, propagation hands most accounts to the best connected camp.
_ROUNDS = 10
_LATER_ROUNDS = 20


class Unavailable(Exception):
    """A method cannot run on this study. The message says what would let it."""


def left_out_note(methods: Sequence[str], reason: str) -> str:
    return f"Left out: {'; '.join(methods)}. {reason[0].upper()}{reason[1:]}."


def nearest_anchor(links: sparse.csr_array, sources: Integers, given: Integers, axes: int, seed: int) -> Floats:
    """The camp of the anchor at the smallest angle, in a correspondence analysis of accounts x sources.

    `links` is accounts x accounts. An account's place is the sum of its coordinates as a row and as a column, so
    its own links count as well as its audience's.
    """
    counts = links[:, sources]
    of_sources = given[sources]
    kept, standard, inertias = _correspondence_axes(
        counts, (of_sources == camp for camp in np.unique(of_sources[of_sources >= 0])), axes, seed
    )
    as_row = normalize(counts[:, kept], "l1") @ standard
    audiences = normalize(links.T @ sparse.diags_array(as_row.any(axis=1) * 1.0), "l1")
    places = normalize(as_row + audiences @ as_row / np.sqrt(inertias))
    is_placed = places.any(axis=1)
    anchors = np.flatnonzero(is_placed & (given >= 0))
    if not len(anchors):
        raise Unavailable("it does not tell the anchors apart: choose anchors that are retweeted more")
    return np.where(is_placed, given[anchors][pairwise_distances_argmin(places, places[anchors])], np.nan)


def propagate_camps(links: sparse.csr_array, given: Integers, count: int) -> tuple[Floats, Floats]:
    """Label propagation on the undirected graph: plain, and balanced by dividing each camp by its total.

    In each round every account but the anchors takes the mean of its neighbours. Later rounds only fill in the
    accounts that the first ones did not reach.
    """
    step, is_free = normalize(links + links.T, "l1"), given < 0
    mass = (given[:, None] == np.arange(count)) * 1.0
    for _ in range(_ROUNDS):
        mass[is_free] = (step @ mass)[is_free]
    for _ in range(_LATER_ROUNDS):
        unreached = ~mass.any(axis=1)
        mass[unreached] = step[unreached] @ mass
    plain, balanced = (
        np.where(mass.any(axis=1), shares.argmax(axis=1), np.nan) for shares in (mass, ratio(mass, mass.sum(axis=0), 0))
    )
    return plain, balanced


def principal_component(retweets: Floats, anchors: Floats, standardize: bool) -> Floats:
    """The first component of A (events x sources), with each source's column as its features."""
    if len(retweets) < 2:
        raise Unavailable("it needs two or more events with retweets: see `polilean events --suggest`")
    kept = np.ptp(retweets, axis=0) > 0 if standardize else np.ones(len(anchors), dtype=bool)
    features = retweets[:, kept].T
    if len(np.unique(features, axis=0)) < 2:
        raise Unavailable("it needs events whose retweets differ")
    component = PCA(1, svd_solver="full").fit_transform(scale(features, axis=1) if standardize else features)
    return _oriented(component, kept, anchors)


def fiedler_vector(similarity: sparse.csr_array, anchors: Floats, seed: int) -> Floats:
    """The x that minimises x'Lx with |x| = 1 and a sum of 0, for the Laplacian of S."""
    kept = _anchored_part(csgraph.connected_components(similarity, directed=False)[1], _sides(anchors))
    laplacian = csgraph.laplacian(similarity[kept][:, kept].astype(np.float64)).tocsr()
    size, degrees = laplacian.shape[0], laplacian.diagonal()
    if size <= _LARGEST_DENSE:
        # Adding a constant lifts the constant vector above every other eigenvalue, and moves none of them.
        lifted = laplacian.toarray() + (2 * degrees.max() + 1) / size
        return _oriented(linalg.eigh(lifted, subset_by_index=[0, 0])[1], kept, anchors)
    start = np.random.default_rng(seed).normal(size=(size, 1))
    preconditioner, constant = sparse.diags_array(1 / degrees), np.ones((size, 1))
    with warnings.catch_warnings(action="error", category=UserWarning):
        try:
            found = lobpcg(laplacian, start, M=preconditioner, Y=constant, tol=1e-5, maxiter=2000, largest=False)
        except UserWarning:
            raise Unavailable(f"it did not converge: lower sources.top to {_LARGEST_DENSE}") from None
    return _oriented(found[1], kept, anchors)


def correspondence(counts: sparse.csr_array, anchors: Floats, seed: int, axes: int = 1) -> Floats:
    """The sources' principal coordinates in a correspondence analysis of users x sources counts.

    Of the first `axes` axes it takes the one that puts the two sides' anchors farthest apart.
    """
    kept, standard, inertias = _correspondence_axes(counts, _sides(anchors), axes, seed)
    return _oriented(standard * np.sqrt(inertias), kept, anchors)


def modularity_vector(graph: sparse.csr_array, anchors: Floats, seed: int) -> Floats:
    """The leading eigenvector of a weighted, symmetric graph's modularity matrix."""
    kept = _anchored_part(csgraph.connected_components(graph, directed=False)[1], _sides(anchors))
    weights = graph[kept][:, kept].astype(np.float64)
    degrees = weights.sum(axis=0)

    def modularity(vector: Floats) -> Floats:
        product: Floats = weights @ vector - degrees * (degrees @ vector) / degrees.sum()
        return product

    operator = LinearOperator(weights.shape, modularity, dtype=np.float64)
    return _oriented(_leading(operator, 1, seed)[1], kept, anchors)


def propagate_labels(graph: sparse.csr_array, start: Floats, seed: int) -> Floats:
    """-1 or 1 by weighted majority vote of the neighbours, starting from the signs of `start`."""
    kept = np.isfinite(start)
    edges = sparse.triu(graph[kept][:, kept], format="coo")
    network = igraph.Graph(n=edges.shape[0], edges=np.column_stack(edges.coords))
    on_right = start[kept] > 0
    igraph.set_random_number_generator(random.Random(seed))
    groups = network.community_label_propagation(weights=edges.data.tolist(), initial=on_right.astype(int).tolist())
    # igraph renumbers the groups, so each takes the side on which most of its members began.
    members = np.array(groups.membership)
    scores = np.full(len(start), np.nan)
    scores[kept] = np.sign(np.bincount(members, np.where(on_right, 1, -1)))[members]
    return scores


def hashtag_svm(hashtags: sparse.csr_array, labels: Floats, seed: int) -> Floats:
    """A linear SVM on accounts x hashtags counts. No account is scored by a model that saw its label."""
    has_hashtags = hashtags.count_nonzero(axis=1) > 0
    training_set = has_hashtags & (np.abs(labels) > 0)
    on_right = labels[training_set] > 0
    fewest = min(on_right.sum(), (~on_right).sum())
    if fewest < _MIN_LABELS:
        raise Unavailable(f"it needs {_MIN_LABELS} labelled accounts of each side whose tweets hold hashtags")
    svm = make_pipeline(TfidfTransformer(sublinear_tf=True), LinearSVC(class_weight="balanced", random_state=seed))
    folds = StratifiedKFold(min(_FOLDS, fewest), shuffle=True, random_state=seed)
    scores = np.full(len(labels), np.nan)
    scores[training_set] = cross_val_predict(
        svm, hashtags[training_set], on_right, cv=folds, method="decision_function"
    )
    if (unlabelled := has_hashtags & ~training_set).any():
        scores[unlabelled] = svm.fit(hashtags[training_set], on_right).decision_function(hashtags[unlabelled])
    return scores


def _correspondence_axes(
    counts: sparse.csr_array, camps: Iterable[Mask], axes: int, seed: int
) -> tuple[Mask, Floats, Floats]:
    """The columns that take part, their standard coordinates, and each axis's inertia. `camps` marks the anchors."""
    # As is usual: those who retweet one source alone link nothing, and let that source take an axis for itself.
    counts = counts[counts.count_nonzero(axis=1) > 1]
    users, sources = counts.shape
    bipartite = sparse.block_array([[None, sparse.csr_array((sources, users))], [counts, None]], format="csr")
    kept = _anchored_part(csgraph.connected_components(bipartite, directed=False)[1][:sources], camps)
    del bipartite
    table = counts[:, kept].astype(np.float64)
    by_user, root_mass = np.maximum(table.sum(axis=1), 1), np.sqrt(table.sum(axis=0))
    trivial = root_mass / np.linalg.norm(root_mass)

    def residuals_squared(vector: Floats) -> Floats:
        product: Floats = table.T @ (table @ (vector / root_mass) / by_user) / root_mass
        product -= trivial * (trivial @ vector)
        # The identity is added so that no product vanishes, which ARPACK cannot recover from.
        return product + vector

    operator = LinearOperator((len(trivial),) * 2, residuals_squared, dtype=np.float64)
    values, vectors = _leading(operator, axes, seed)
    is_axis = values - 1 > _LEAST_INERTIA
    if not is_axis.any():
        raise Unavailable("it needs users who retweet several sources, and not all the same ones")
    return kept, vectors[:, is_axis] / trivial[:, None], values[is_axis] - 1


def _leading(operator: LinearOperator, count: int, seed: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, and their vectors as columns."""
    count = min(count, operator.shape[0] - 1)
    values, vectors = eigsh(operator, count, which="LA", tol=1e-9, rng=np.random.default_rng(seed))
    return values, vectors


def _sides(anchors: Floats) -> tuple[Mask, Mask]:
    return anchors < 0, anchors > 0


def _anchored_part(components: NDArray[np.int32], camps: Iterable[Mask]) -> Mask:
    """Each camp's largest component with an anchor in it. A stray island would take the first axis for itself."""
    sizes = np.bincount(components)
    held = [components[anchors & (sizes[components] > 1)] for anchors in camps]
    chosen = [own[sizes[own].argmax()] for own in held if len(own)]
    if len(chosen) < 2:
        raise Unavailable("it needs anchors of two camps that are linked to other accounts")
    return np.isin(components, chosen)


def _oriented(axes: Floats, kept: Mask, anchors: Floats) -> Floats:
    """The column on which the two sides' anchors lie farthest apart, with the right ones on the right."""
    sides = anchors[kept]
    gaps = np.zeros(axes.shape[1])
    for side in np.unique(sides[sides != 0]):
        gaps += side * axes[sides == side].mean(axis=0)
    best = np.abs(gaps).argmax()
    if abs(gaps[best]) <= 1e-9 * np.abs(axes).max():
        raise Unavailable("it does not tell the anchors apart: choose anchors that are retweeted more")
    scores = np.full(len(kept), np.nan)
    scores[kept] = axes[:, best] * np.sign(gaps[best])
    return scores
