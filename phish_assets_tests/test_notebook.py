import runpy
import sys
from pathlib import Path

import polars as pl
import pytest

from phish_assets import PhishError, open_home
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets_tests.helpers import DAY1, DAY2, address, simulated_facts, transactions, tx


@pytest.fixture
def small(home):
    for day, rows in {DAY1: [tx(2, 1, 4, 0)], DAY2: [tx(2, 1, 4, 0), tx(1, 3, 1.5, 128)]}.items():
        owned = transactions(rows).with_columns(account=pl.lit(address(1)))
        coverage = pl.DataFrame({"address": [address(1)], "complete": True, "until": owned["block_time"].max()})
        land(home, "export", day, {"transactions": owned, "coverage": coverage})
    load(home, DAY2)


def test_tables_are_as_of_the_date(small, home):
    assert [open_home(home.root, day).table("transactions").height for day in (DAY1, str(DAY2), None)] == [1, 2, 2]
    assert open_home().table("scores").is_empty()
    with pytest.raises(PhishError, match="no table called x; DROP"):
        open_home().table("x; DROP TABLE scores")
    with pytest.raises(PhishError, match="YYYY-MM-DD"):
        open_home(crawl_date="3/1/2026")


def test_an_empty_home_is_named_and_left_empty(home):
    with pytest.raises(PhishError, match="holds no data yet"):
        open_home()
    assert not home.root.exists()


def named_edges(named):
    return [(named.nodes[source], named.nodes[target]) for source, target in zip(*named.graph.edges(), strict=True)]


def test_graphs_name_their_nodes_and_features(small):
    home, (one, two, three) = open_home(), map(address, (1, 2, 3))
    first, second = (f"0x{number:064x}" for number in (1, 2))
    atgraph = home.graphs()[one]
    assert named_edges(atgraph) == [(two, first), (first, one), (one, second), (second, three)]
    features = atgraph.graph.ndata["features"]
    assert features[0, atgraph.node_features.index("balance")] == 2.5
    assert features[atgraph.nodes.index(second), atgraph.node_features.index("value")] == 1.5
    for named, amount in ((home.graphs("homogeneous")[one], "value"), (home.multidigraph(), "amount")):
        assert named_edges(named) == [(two, one), (one, three)]
        assert named.graph.edata["features"][:, named.edge_features.index(amount)].tolist() == [4, 1.5]


def test_the_example_goes_from_import_to_a_plot(home, monkeypatch):
    land(home, "export", DAY1, simulated_facts())
    load(home, DAY1)
    monkeypatch.setattr(sys, "argv", ["notebook.py", str(home.root)])
    made = runpy.run_path(Path(__file__).parents[1] / "examples" / "notebook.py")
    assert made["curve"].average_precision > made["curve"].prevalence_pos_label
    assert Path("precision_recall.png").read_bytes().startswith(b"\x89PNG")
