"""The fast products and their gradients against the model's formulas, written out with dense matrices."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from polilean_cli.study.settings import Timme
from polilean_cli.timme.config import ModelConfig
from polilean_cli.timme.device import open_device
from polilean_cli.timme.encoder import Adjacency
from polilean_cli.timme.graph import Graph, contrasts, pair_keys
from polilean_cli.timme.network import Batch, Network
from polilean_cli.timme.pairs import PairFeatures, Pairs
from polilean_cli.timme.predict import likeliest_links

SIZE, WIDTH = 12, 4
RELATIONS = ("one", "other")


@pytest.fixture
def device():
    with open_device(1, use_gpu=False) as opened:
        yield opened


@pytest.fixture
def graph():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 6, (2, SIZE, SIZE)) * (rng.random((2, SIZE, SIZE)) < 0.2) * (1 - np.eye(SIZE))
    links = {name: csr_array(one.astype(np.float32)) for name, one in zip(RELATIONS, counts, strict=True)}
    return Graph(links, rng.integers(4, size=SIZE).astype(np.int8), ("a", "b", "c"))


def random_network(graph, device, model="published", **changes):
    config = replace(ModelConfig.of(Timme(model=model, width=WIDTH), RELATIONS), **changes)
    network = Network(graph, config, 0, device)
    for weight in network.parameters():
        torch.nn.init.normal_(weight)
    return network


def dense(graph):
    forward = torch.tensor(np.stack([links.toarray() for links in graph.links.values()]))
    return torch.cat([forward, forward.mT])


def attended(outputs):
    means = outputs.mean(1)
    weights = torch.softmax((means @ means.T).sum(0) / (WIDTH * SIZE) ** 0.5, 0)
    return (weights[:, None, None] * outputs).sum(0)


def layer_by_formula(layer, rows, counts, encoder):
    messages, eye = rows @ layer.weights, torch.eye(SIZE)
    if encoder == "gcn":
        union = counts.sum(0) + eye
        return union / union.sum(1).outer(union.sum(1)).sqrt() @ messages[0]
    if encoder == "han":
        logits = messages @ layer.ends[:, 0, :, None] + (messages @ layer.ends[:, 1, :, None]).mT
        shares = torch.nn.functional.leaky_relu(logits, 0.2).masked_fill(counts + eye == 0, -torch.inf).softmax(2)
        return (layer.semantic_attention(shares @ messages).mean(1, keepdim=True).softmax(0) * (shares @ messages)).sum(
            0
        )
    outputs = torch.cat([counts / counts.sum(2, keepdim=True).clamp(min=1), eye[None]]) @ messages
    return attended(outputs) if encoder == "timme" else outputs.sum(0)


def loss_by_formula(network, graph, parts):
    encoder, heads, counts, kind = network.encoder, network.link_heads, dense(graph), network.config.encoder
    first = (layer_by_formula(encoder.first, torch.eye(SIZE), counts, kind) + encoder.first.bias).relu()
    embeddings = first + (layer_by_formula(encoder.second, first, counts, kind) + encoder.second.bias).relu()
    own = embeddings @ heads.linear[:, :-1] + heads.linear[:, -1:]
    sides = torch.tensor(graph.sides).long()
    logits = (attended(own) @ network.side_weights + network.side_bias) @ torch.tensor(contrasts(3))
    loss = -logits.log_softmax(1)[sides != 0, sides[sides != 0] - 1].mean()
    for at, pairs in enumerate(parts):
        s, o, w = own[at, pairs.keys // SIZE], own[at, pairs.keys % SIZE], heads.w[at]
        logits = (s * w * o).sum(1) + torch.cat([s, o], 1) @ heads.v[at].flatten() + heads.b[at]
        loss = loss + torch.nn.functional.softplus(torch.where(torch.tensor(pairs.is_link), -logits, logits)).mean()
        loss = loss + 0.01 * (own[at].square().mean() + w.square().mean())
    return loss


@pytest.mark.parametrize("encoder", ["timme", "r-gcn", "gcn", "han"])
def test_loss_and_gradients_are_those_of_the_formulas(graph, device, encoder):
    network, pair_features, rng = (
        random_network(graph, device, encoder=encoder),
        PairFeatures(graph),
        np.random.default_rng(0),
    )
    parts = [pair_features.against_non_links(name, pair_keys(links), rng) for name, links in graph.links.items()]
    embeddings = network(Adjacency(graph, network.config, device))
    loss = network.link_loss(embeddings, Batch.of(parts, pair_features, device), pair_features)
    loss = loss + network.side_losses(embeddings, graph.sides).mean()
    expected = loss_by_formula(network, graph, parts)
    torch.testing.assert_close(loss, expected, rtol=1e-4, atol=0)
    grads = (torch.autograd.grad(one, list(network.parameters()), materialize_grads=True) for one in (loss, expected))
    for found, wanted in zip(*grads, strict=True):
        torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-5 * expected.item())


def every_logit(network, embeddings, graph):
    pair_features, keys = PairFeatures(graph), np.arange(SIZE**2)
    pairs = Pairs(keys, np.zeros(len(keys), bool), pair_features.kinds.toarray().flatten())
    return network.link_heads(embeddings, Batch.of([pairs] * 2, pair_features, network.device), pair_features).view(
        2, SIZE, SIZE
    )


def test_a_head_is_told_of_every_link_of_a_pair_but_its_own(graph, device):
    network = random_network(graph, device, "improved")
    embeddings = network.embed(graph)
    links = graph.links["one"].tolil()
    links[0, 1] = not links[0, 1]
    changed = replace(graph, links=graph.links | {"one": links.tocsr()})
    moved = (every_logit(network, embeddings, graph) - every_logit(network, embeddings, changed)).abs() > 1e-3
    assert moved.nonzero().tolist() == [[0, 1, 0], [1, 0, 1], [1, 1, 0]]


def test_the_search_for_missing_links_finds_the_best_of_all_pairs(graph, device, monkeypatch):
    monkeypatch.setattr("polilean_cli.timme.predict._PAIRS_AT_ONCE", 3 * SIZE)
    network, among = random_network(graph, device, "improved"), np.arange(2, SIZE)
    embeddings = network.embed(graph)
    logits = every_logit(network, embeddings, graph)[0].detach().numpy()
    absent = [(s, o) for s in among for o in among if s != o and not graph.links["one"][s, o]]
    for count in (7, 1000):
        found = likeliest_links(network, embeddings, PairFeatures(graph), among, count)["one"]
        best = sorted(absent, key=lambda pair: -logits[pair])[:count]
        assert list(zip(found.sources, found.targets, strict=True)) == best
