"""The nightly models. A new one is an `Estimator` in a file of its own, and an entry here."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from phish_assets.errors import PhishError
from phish_assets.graphs.dgl_support import NO_DGL, has_dgl


@dataclass(frozen=True)
class Recipe:
    """`estimator` is named, not imported, so that listing the models loads none of their libraries.

    `inputs` are the assets that it reads. A `promotable` model reads neither the date nor the wider network,
    and can give its reasons.
    """

    estimator: str
    description: str
    inputs: tuple[str, ...]
    kinds: frozenset[str] = frozenset()
    promotable: bool = False
    why_not_promotable: str = "It is not marked as promotable."

    @property
    def unavailable(self) -> str | None:
        """Why this model cannot be trained here, if it cannot."""
        return NO_DGL if "dgl" in self.kinds and not has_dgl() else None

    def new(self, **settings: Any) -> Any:
        return resolve_name(self.estimator)(**settings)


RECIPES = {
    "atgraph": Recipe(
        "phish_assets.models.atgraph:ATGraphClassifier",
        "The ATGraph paper's model: a graph neural network (GraphSAGE) that classifies each Ethereum account's graph.",
        why_not_promotable="It reads timestamps, so it learns when the labelled accounts were active.",
        inputs=("atgraph_dataset",),
        kinds=frozenset({"pytorch", "dgl"}),
    ),
    "t2a2vec": Recipe(
        "phish_assets.models.t2a2vec:T2A2vec",
        "The T2A2vec paper's model: a random forest on each Ethereum account's walk embeddings and features.",
        why_not_promotable="It learns an account's era from its counterparties, and gives no reasons.",
        inputs=("account_features", *(f"{walk}_walk_embedding" for walk in ("amount", "time", "type", "unbiased"))),
        kinds=frozenset({"scikitlearn"}),
    ),
    "behaviour": Recipe(
        "phish_assets.models.behaviour:BehaviourClassifier",
        "LightGBM on how an Ethereum account is paid and what it does with the money.",
        inputs=("behaviour_features",),
        kinds=frozenset({"lightgbm"}),
        promotable=True,
    ),
    "centred": Recipe(
        "phish_assets.models.centred:CentredClassifier",
        "Our variant of the ATGraph paper's network, which reads an Ethereum account's payments but no date.",
        promotable=True,
        inputs=("centred_dataset", "behaviour_features"),
        kinds=frozenset({"pytorch", "dgl"}),
    ),
    "blend": Recipe(
        "phish_assets.models.blend:BlendClassifier",
        "A weighted mean of two scores for an Ethereum account: the behaviour model's and the centred network's.",
        inputs=("behaviour_model", "centred_model"),
        kinds=frozenset({"lightgbm", "dgl"}),
        promotable=True,
    ),
}


def recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise PhishError(f"There is no model called {name}. The models are {', '.join(RECIPES)}.")
    return RECIPES[name]
