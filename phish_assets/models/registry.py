"""The nightly models. A new one is a `Detector` in a file of its own, and an entry here."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from phish_assets.errors import PhishError


@dataclass(frozen=True)
class Recipe:
    """`detector` is named, not imported, so that listing the models loads none of their libraries.

    `inputs` are the assets that it reads. A `promotable` model reads neither the date nor the wider network,
    and can give its reasons.
    """

    detector: str
    description: str
    inputs: tuple[str, ...]
    kinds: frozenset[str]
    promotable: bool = False

    def new(self, **settings: Any) -> Any:
        return resolve_name(self.detector)(**settings)


RECIPES = {
    "atgraph": Recipe(
        "phish_assets.models.atgraph:ATGraphDetector",
        "The ATGraph paper's model: GraphSAGE over each account's ATGraph, a mean readout and an MLP.",
        inputs=("atgraph_dataset",),
        kinds=frozenset({"pytorch", "dgl"}),
    ),
    "t2a2vec": Recipe(
        "phish_assets.models.t2a2vec:T2A2vec",
        "The T2A2vec paper's model: four fused walk embeddings and a BP network's features, in a random forest.",
        inputs=("account_features", *(f"{walk}_walk_embedding" for walk in ("amount", "time", "type", "unbiased"))),
        kinds=frozenset({"scikitlearn"}),
    ),
    "behaviour": Recipe(
        "phish_assets.models.behaviour:BehaviourDetector",
        "LightGBM on how an account is paid and what it does with the money.",
        inputs=("behaviour_features",),
        kinds=frozenset({"lightgbm"}),
        promotable=True,
    ),
    "centred": Recipe(
        "phish_assets.models.centred:CentredDetector",
        "Our ATGraph network: typed edges in both directions, a marked centre and relative time.",
        inputs=("centred_dataset",),
        kinds=frozenset({"pytorch", "dgl"}),
    ),
    "blend": Recipe(
        "phish_assets.models.blend:BlendDetector",
        "A weighted mean of the log-odds of the behaviour model and the centred network.",
        inputs=("behaviour_model", "centred_model"),
        kinds=frozenset({"lightgbm", "pytorch"}),
        promotable=True,
    ),
}


def recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise PhishError(f"There is no model called {name}. The models are {', '.join(RECIPES)}.")
    return RECIPES[name]
