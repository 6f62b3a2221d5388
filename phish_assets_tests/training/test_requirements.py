from phish_assets.models.registry import RECIPES
from phish_assets.training.tracking import requirements


def test_only_the_graph_networks_need_what_newer_pythons_lack():
    assert {name for name in RECIPES if {"torch", "dgl"} & set(requirements(name))} == {"atgraph", "centred"}
