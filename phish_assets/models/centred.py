"""Our ATGraph network: typed edges in both directions, and a readout that keeps the centre.

The forward pass is written once, for any `Messages`. Training runs it on DGL; scoring runs it on NumPy, which
spares each scoring process the seconds that torch takes to import.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import polars as pl

from phish_assets.features.flows import Floats, Indices
from phish_assets.features.money import other_effects
from phish_assets.graphs.centred import ACCOUNT_FEATURES, TRANSACTION_FEATURES, centred_graphs, typed_transactions
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.behaviour import credence
from phish_assets.models.estimator import probability
from phish_assets.models.examples import training_examples
from phish_assets.models.graph_classifier import GraphClassifier, batches, scaling, standardised
from phish_assets.store.dataset import EFFECT_KINDS, Dataset

Matrix = Any  # a NumPy array or a torch tensor, with a row per node

# The four types of edge, by the end of a payment's path that they touch.
TO_PAYMENTS = {"sends": 0, "receives": 1}
TO_ACCOUNTS = {"sent_by": 0, "received_by": 1}

# Amounts tell one population of normal accounts from another better than they tell a scam from either.
_ACCOUNT_AMOUNTS = [ACCOUNT_FEATURES.index(name) for name in ("in_value", "out_value")]
_PAYMENT_AMOUNT = TRANSACTION_FEATURES.index("amount")
_KIND_MARKS = [TRANSACTION_FEATURES.index(kind) for kind in EFFECT_KINDS]
# Networks of releases 0.1.0 and 0.2.0 had 21 inputs for a payment, of which these two are gone.
_OLD_WIDTH, _DROPPED_INPUTS = 21, [4, 10]


class Messages(Protocol):
    """A batch of graphs, able to pass states along its edges."""

    accounts: Matrix
    payments: Matrix
    centres: Any

    def relu(self, states: Matrix) -> Matrix: ...

    def mean_over(self, relation: str, states: Matrix) -> Matrix: ...

    def pooled(self, payments: Matrix) -> list[Matrix]:
        """Each graph's mean and largest payment states; zero if it has no payment."""
        ...


def logits(weights: Mapping[str, Matrix], layers: int, graphs: Messages, dropout: Callable[[Matrix], Matrix]) -> Matrix:
    def dense(name: str, *inputs: Matrix) -> Matrix:
        total = weights[f"{name}_bias"]
        for matrix, states in zip(weights[name], inputs, strict=True):
            total = total + states @ matrix
        return total

    def hidden(name: str, *inputs: Matrix) -> Matrix:
        return graphs.relu(dense(name, *inputs))

    accounts, payments = hidden("accounts", graphs.accounts), hidden("payments", graphs.payments)
    for layer in range(layers):
        ends = [graphs.mean_over(relation, accounts) for relation in TO_PAYMENTS]
        payments = payments + hidden(f"to_payments_{layer}", payments, *ends)
        dealings = [graphs.mean_over(relation, payments) for relation in TO_ACCOUNTS]
        if layer == layers - 1:  # only the centre is read out
            accounts, *dealings = (states[graphs.centres] for states in (accounts, *dealings))
        accounts = accounts + hidden(f"to_accounts_{layer}", accounts, *dealings)
    readout = map(dropout, [accounts, *graphs.pooled(payments)])
    return dense("verdict", hidden("readout", *readout))[:, 0]


def weight_shapes(graphs: GraphSet, layers: int, width: int) -> dict[str, tuple[int, int, int]]:
    """For each `dense` above: how many inputs it has, their width, and its own."""
    mixes = [f"to_{kind}_{layer}" for layer in range(layers) for kind in ("payments", "accounts")]
    return {
        "accounts": (1, graphs.node_features.shape[1], width),
        "payments": (1, graphs.transaction_features.shape[1], width),
        **dict.fromkeys([*mixes, "readout"], (3, width, width)),
        "verdict": (1, width, 1),
    }


class ArrayMessages:
    """In double precision, so that the size of a batch cannot show in a score."""

    def __init__(self, graphs: GraphSet) -> None:
        self.accounts, self.payments = graphs.node_features.astype(float), graphs.transaction_features.astype(float)
        self.centres, self._paths, self._offsets = graphs.node_offsets[:-1], graphs.paths, graphs.transaction_offsets

    def relu(self, states: Matrix) -> Matrix:
        return states.clip(0)

    def mean_over(self, relation: str, states: Matrix) -> Matrix:
        if relation in TO_PAYMENTS:
            return states[self._paths[:, TO_PAYMENTS[relation]]]
        account, width = self._paths[:, TO_ACCOUNTS[relation]], states.shape[1]
        cells = (account[:, None] * width + np.arange(width)).ravel()
        totals = np.bincount(cells, states.ravel(), len(self.accounts) * width).reshape(-1, width)
        return totals / np.bincount(account, minlength=len(self.accounts)).clip(1)[:, None]

    def pooled(self, payments: Matrix) -> list[Matrix]:
        counts = np.diff(self._offsets)[:, None]
        padded = np.vstack([payments, np.zeros_like(self.accounts, shape=(1, payments.shape[1]))])
        total, largest = (pool.reduceat(padded, self._offsets[:-1]) * (counts > 0) for pool in (np.add, np.maximum))
        return [total / counts.clip(1), largest]


class _WithoutEachPayment(ArrayMessages):
    """Reads each graph out once for each of its payments, with that payment hidden from the centre and the pools."""

    def __init__(self, graphs: GraphSet) -> None:
        super().__init__(graphs)
        self._graph = np.repeat(np.arange(len(graphs)), np.diff(self._offsets))
        self._centre = self.centres[self._graph]
        self.centres = graphs.nodes + np.arange(len(self._graph))  # a copy of the centre for each payment
        self.accounts = np.vstack([self.accounts, self.accounts[self._centre]])

    def mean_over(self, relation: str, states: Matrix) -> Matrix:
        means = super().mean_over(relation, states)
        if relation in TO_ACCOUNTS:
            is_heard = (self._paths[:, TO_ACCOUNTS[relation]] == self._centre)[:, None]
            heard = np.bincount(self._graph, is_heard[:, 0])[self._graph, None]
            means[self.centres] = (means[self._centre] * heard - states * is_heard) / (heard - is_heard).clip(1)
        return means

    def pooled(self, payments: Matrix) -> list[Matrix]:
        mean, largest = (pool[self._graph] for pool in super().pooled(payments))
        counts, is_largest = np.diff(self._offsets)[self._graph, None], payments == largest
        is_alone = is_largest & (super().pooled(is_largest * 1.0)[0][self._graph] * counts < 1.5)
        second = super().pooled(payments * ~is_largest)[1][self._graph]  # no state is negative
        return [(mean * counts - payments) / (counts - 1).clip(1), np.where(is_alone, second, largest)]


@dataclass(kw_only=True)
class CentredClassifier(GraphClassifier):
    """The mean of several small networks. Longer training fits the known normal accounts too closely."""

    members: int = 1
    layers: int = 1
    width: int = 32
    epochs: int = 10
    batch_size: int = 192
    learning_rate: float = 7e-3
    weight_decay: float = 0.05
    most_transactions: int | None = 24
    dropout: float = 0.2
    young_weight: float = 0.3

    def all_graphs(self, dataset: Dataset) -> GraphSet:
        masked = self._masked(dataset)
        return centred_graphs(dataset, masked) if masked else centred_graphs(dataset)

    def _masked(self, dataset: Dataset) -> tuple[str, ...]:
        """Return the dataset's kinds of effect that no training example had, which must not sway a score."""
        spread = self.weights["payment_scale"][1, _KIND_MARKS]
        unlearnt = {kind for kind, is_unread in zip(EFFECT_KINDS, np.isinf(spread), strict=True) if is_unread}
        return tuple(sorted(unlearnt.intersection(other_effects(dataset)["kind"].unique())))

    def fit(self, dataset: Dataset, rows: Indices) -> Self:
        from phish_assets.models.networks.centred import CentredNetwork
        from phish_assets.models.networks.training import train

        examples = training_examples(dataset, rows, self.young_weight)
        graphs = centred_graphs(examples.dataset).thinned(self.most_transactions).take(examples.rows)
        random = np.random.default_rng(self.seed)
        account_scale, payment_scale = scaling(graphs.node_features), scaling(graphs.transaction_features)
        # An endless spread scales every value to zero.
        account_scale[1, _ACCOUNT_AMOUNTS] = payment_scale[1, _PAYMENT_AMOUNT] = np.inf
        payment_scale[1, _KIND_MARKS] = np.where(graphs.transaction_features[:, _KIND_MARKS].any(axis=0), 1, np.inf)
        self.weights = {"account_scale": account_scale, "payment_scale": payment_scale}
        graphs, shapes = self._scaled(graphs), weight_shapes(graphs, self.layers, self.width)
        for member in range(self.members):
            network = CentredNetwork(shapes, self.layers, self.dropout, seed=int(random.integers(2**31)))
            learnt = train(network, graphs, examples.phishing, examples.weights, self, random)
            self.weights |= {f"{member}.{name}": array for name, array in learnt.items()}
        return self

    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        return probability(self.log_odds(dataset, rows)) * credence(dataset, rows)

    def log_odds(self, dataset: Dataset, rows: Indices) -> Floats:
        return self._logits(self.graphs(dataset, rows), ArrayMessages)

    def payment_pushes(self, dataset: Dataset, rows: Indices) -> pl.DataFrame:
        """A payment's push is what the log-odds lose when the network does not hear of it."""
        graphs, every = self.graphs(dataset, rows), self.all_graphs(dataset)
        numbered = replace(every, transaction_features=np.arange(len(every.paths)))  # type: ignore[arg-type]
        read = numbered.thinned(self.most_transactions).take(rows).transaction_features
        whole = np.repeat(self.log_odds(dataset, rows), np.diff(graphs.transaction_offsets))
        pushes = whole - self._logits(graphs, _WithoutEachPayment)
        transactions = typed_transactions(dataset, self._masked(dataset))[read]
        return transactions.select("row", "owner", "kind", "received", "value", push=pushes.round(8))

    def _logits(self, graphs: GraphSet, reading: type[ArrayMessages]) -> Floats:
        members = [
            {name.split(".")[1]: array for name, array in self.weights.items() if name.startswith(f"{member}.")}
            for member in range(self.members)
        ]
        messages = map(reading, batches(self._scaled(graphs), 256))
        means = [
            np.mean([logits(member, self.layers, batch, np.asarray) for member in members], 0) for batch in messages
        ]
        return np.concatenate([np.empty(0), *means])

    def restore(self, folder: Path) -> Self:
        """A network of an earlier release leaves the inputs that came later unread."""
        scale = super().restore(folder).weights["payment_scale"]
        dropped = _DROPPED_INPUTS if scale.shape[1] == _OLD_WIDTH else []
        added = len(TRANSACTION_FEATURES) - scale.shape[1] + len(dropped)
        unread = np.array([[0] * added, [np.inf] * added], np.float32)
        self.weights["payment_scale"] = np.hstack([np.delete(scale, dropped, axis=1), unread])
        for name in (f"{member}.payments" for member in range(self.members)):
            self.weights[name] = np.pad(np.delete(self.weights[name], dropped, axis=1), ((0, 0), (0, added), (0, 0)))
        return self

    def _scaled(self, graphs: GraphSet) -> GraphSet:
        return replace(
            graphs,
            node_features=standardised(graphs.node_features, self.weights["account_scale"]),
            transaction_features=standardised(graphs.transaction_features, self.weights["payment_scale"]),
        )
