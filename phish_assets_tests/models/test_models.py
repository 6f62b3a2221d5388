import dgl
import numpy as np
import polars as pl
import pytest
import torch
from dgl.nn import GINConv, GraphConv, SAGEConv

from phish_assets.detectors.payment_scam import predictions
from phish_assets.features.profile import Profile
from phish_assets.graphs.centred import centred_graphs
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.atgraph import AGGREGATORS, ATGraphClassifier
from phish_assets.models.centred import ArrayMessages, logits, weight_shapes
from phish_assets.models.estimator import fitted
from phish_assets.models.graph_classifier import standardised
from phish_assets.models.networks.centred import CentredNetwork
from phish_assets.models.networks.layers import LAYERS, Neighbourhood
from phish_assets.models.package import Model, load_estimator, save_estimator
from phish_assets.models.registry import RECIPES
from phish_assets.store.dataset import Dataset
from phish_assets.training.metrics import classification_metrics
from phish_assets.training.splits import held_out
from phish_assets.workers import in_threads
from phish_assets_tests.helpers import address, dataset, simulated_dataset, tx


@pytest.fixture(scope="module")
def data():
    return simulated_dataset()


@pytest.mark.parametrize(("layer", "aggregator"), [(layer, a) for layer in AGGREGATORS for a in AGGREGATORS[layer]])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_tuned_layer_has_the_output_and_gradients_of_dgls_own(layer, aggregator, is_first):
    torch.manual_seed(0)
    graph, states = dgl.add_self_loop(dgl.rand_graph(30, 90)), torch.randn(30, 5, requires_grad=not is_first)
    tuned = LAYERS[layer](5, 7, aggregator)
    stock = {
        "gcn": lambda: GraphConv(5, 7),
        "gin": lambda: GINConv(tuned.apply_func, aggregator),
        "graphsage": lambda: SAGEConv(5, 7, aggregator),
    }[layer]()
    stock.load_state_dict(tuned.state_dict())
    around = Neighbourhood(graph, states if is_first else torch.empty(0))
    tuned(around, states)  # fills the cache of a first layer

    def output_and_gradients(module, given):
        output = module(given, states)
        wanted = [*module.parameters(), *([] if is_first else [states])]
        return output, torch.autograd.grad(output.sin().sum(), wanted)

    torch.testing.assert_close(
        output_and_gradients(tuned, around), output_and_gradients(stock, graph), atol=1e-4, rtol=1e-4
    )


def test_a_bad_combination_fails_at_construction():
    with pytest.raises(ValueError, match="gin aggregates by mean, sum, max, not by pool"):
        ATGraphClassifier(layer="gin", aggregator="pool")


@pytest.mark.parametrize("layers", [1, 2])
def test_the_centred_network_is_the_same_on_dgl_and_on_numpy(layers):
    rows = [tx(2, 1, 1, 0), tx(3, 1, 2, 60), tx(1, 2, 2.5, 999), tx(7, 8, 1, 0)]
    graphs = centred_graphs(dataset([5, 1, 6, 7, 9], rows))  # 5, 6 and 9 have no payment
    network = CentredNetwork(weight_shapes(graphs, layers, 8), layers, dropout=0, seed=0)
    weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    on_dgl = network(network.prepare(graphs)).detach().numpy()
    assert logits(weights, layers, ArrayMessages(graphs), np.asarray) == pytest.approx(on_dgl, abs=1e-5)


@pytest.mark.parametrize("name", RECIPES)
def test_each_model_learns_and_survives_saving_without_a_pickle(name, data, tmp_path):
    split = held_out(data)
    estimator = fitted(RECIPES[name].new(), data, split.train)
    scores = estimator.predict(data, split.test)
    assert classification_metrics(data.is_phishing[split.test], scores)["auroc"] > 0.8
    save_estimator(estimator, tmp_path / name)
    assert {path.suffix for path in (tmp_path / name).rglob("*.*")} <= {".json", ".txt", ".npz", ".parquet", ".skops"}
    assert np.array_equal(load_estimator(name, tmp_path / name).predict(data, split.test), scores)


@pytest.mark.parametrize("name", RECIPES)
def test_no_model_reads_the_label_of_a_test_account(name, data):
    split = held_out(data)
    trained_on = pl.int_range(pl.len()).is_in(split.train.tolist())
    blind = Dataset(data.accounts.with_columns(pl.when(trained_on).then(pl.col("label", "source"))), data.histories)
    scores = [fitted(RECIPES[name].new(), d, split.train).predict(d, split.test) for d in (data, blind)]
    assert np.array_equal(*scores)


def test_a_payments_push_is_what_the_network_loses_without_it(data):
    estimator = fitted(RECIPES["centred"].new(), data, held_out(data).train)
    account = dataset([1], [tx(2, 1, 1, 0), tx(3, 1, 2, 60), tx(4, 1, 0.3, 500), tx(1, 5, 2.5, 999)])
    graphs, only = centred_graphs(account), np.array([0])
    weights = {name[2:]: array for name, array in estimator.weights.items() if name.startswith("0.")}
    accounts = standardised(graphs.node_features, estimator.weights["account_scale"])
    paid = standardised(graphs.transaction_features, estimator.weights["payment_scale"])

    def log_odds(kept):
        part = GraphSet(graphs.node_offsets, np.array([0, len(kept)]), graphs.paths[kept], accounts, paid[kept])
        return logits(weights, 1, ArrayMessages(part), np.asarray).item()

    lost = [log_odds([0, 1, 2, 3]) - log_odds([kept for kept in range(4) if kept != gone]) for gone in range(4)]
    assert estimator.payment_pushes(account, only)["push"].to_list() == pytest.approx(lost, abs=1e-6)
    (reasons,) = predictions(account, Model("centred", "v", estimator, 0.0, Profile({})))["reasons"]
    assert address(2 + int(np.argmax(lost))) in reasons.split("; ")[0] and "its score" in reasons


@pytest.mark.parametrize("name", ["atgraph", "behaviour", "centred"])
def test_fits_in_threads_equal_one_made_alone(data, name):
    split, short = held_out(data), {"trees": 20} if name == "behaviour" else {"epochs": 2}

    def scores(seed):
        return RECIPES[name].new(seed=seed, **short).fit(data, split.train).predict(data, split.test)

    together = in_threads(scores, [0, 1, 1, 0])
    assert np.array_equal(together[0], scores(0)) and np.array_equal(together[0], together[3])
    assert np.array_equal(together[1], together[2]) and not np.array_equal(together[0], together[1])


def test_t2a2vec_places_an_unseen_account_by_its_neighbours(data):
    split = held_out(data)
    address = pl.when(pl.int_range(pl.len()).is_in(split.test)).then(pl.col("address") + " gone").otherwise("address")
    without = Dataset(data.accounts.with_columns(address), data.histories.remove(pl.col("owner").is_in(split.test)))
    estimator = fitted(RECIPES["t2a2vec"].new(use_features=False), without, split.train)
    assert classification_metrics(data.is_phishing[split.test], estimator.predict(data, split.test))["auroc"] > 0.7
    strangers = estimator.predict(dataset([1, 3], [tx(2, 1, 1, 0), tx(4, 3, 9, 0)]), np.arange(2))
    assert strangers[0] == strangers[1]
