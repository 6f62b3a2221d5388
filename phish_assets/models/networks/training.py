"""The training loop of every graph classifier."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from phish_assets.features.flows import Floats
from phish_assets.graphs.graph_set import GraphSet
from phish_assets.models.graph_classifier import GraphClassifier, batches
from phish_assets.store.derived_files import Arrays


class GraphNetwork(nn.Module):
    """Maps what `prepare` makes of some graphs to one logit each."""

    @abstractmethod
    def prepare(self, graphs: GraphSet) -> Any:
        """All the work on a batch that does not depend on the weights, done once for all epochs."""


def train(
    network: GraphNetwork,
    graphs: GraphSet,
    phishing: NDArray[np.bool_],
    importance: Floats,
    settings: GraphClassifier,
    random: np.random.Generator,
) -> Arrays:
    """Adam on weighted cross-entropy, with a one-cycle schedule. Returns the weights."""
    torch.set_num_threads(1)  # steps this small lose more to a second thread than they gain
    order = random.permutation(len(graphs))
    prepared = [network.prepare(batch) for batch in batches(graphs.take(order), settings.batch_size)]
    labels, weights = (torch.from_numpy(v[order]).float().split(settings.batch_size) for v in (phishing, importance))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=settings.weight_decay, fused=True)
    steps = settings.epochs * len(prepared)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, settings.learning_rate, total_steps=steps + 4)
    for _ in range(settings.epochs):
        for batch in random.permutation(len(prepared)):
            optimiser.zero_grad()
            logits = network(prepared[batch])
            nn.functional.binary_cross_entropy_with_logits(logits, labels[batch], weights[batch]).backward()
            optimiser.step()
            schedule.step()
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}
