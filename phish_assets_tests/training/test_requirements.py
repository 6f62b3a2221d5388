from phish_assets.models.registry import RECIPES
from phish_assets.training.tracking import requirements


def test_only_the_papers_network_needs_what_newer_pythons_lack():
    assert {name for name in RECIPES if {"torch", "dgl"} & set(requirements(name))} == {"atgraph"}
