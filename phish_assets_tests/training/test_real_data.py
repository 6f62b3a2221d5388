"""Figures that were worked out independently from the real data, and quality floors on it."""

import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import phish_assets
from phish_assets.clock import today
from phish_assets.engine.choosing import chosen_model
from phish_assets.features.activity import has_enough_history
from phish_assets.features.papers import account_features
from phish_assets.graphs.first_order import atgraphs, homogeneous_graphs
from phish_assets.models import package
from phish_assets.models.package import BUNDLED, Model
from phish_assets.models.populations import judged_populations
from phish_assets.models.registry import RECIPES
from phish_assets.sources.files import read_paths
from phish_assets.store.by_source import source_dataset
from phish_assets.store.derived_files import (
    dataset_digest,
)
from phish_assets.store.histories import read_dataset
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query
from phish_assets.training import audits, champion
from phish_assets.training.comparison import compare_and_promote
from phish_assets.training.metrics import classification_metrics
from phish_assets.training.runs import train_and_track
from phish_assets.training.splits import held_out
from phish_assets.training.tracking import Tracker
from phish_assets.training.training import train_model
from phish_assets_tests.helpers import disguised, mirrored, phish

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def xblock_home(xblock_folder, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("xblock-home"))
    phish("import", xblock_folder, PHISH_HOME=str(home.root))
    return home


@pytest.fixture(scope="module")
def xblock(xblock_home):
    return read_dataset(xblock_home, today())


@pytest.fixture(scope="module")
def crawl_2022(real_data):
    return read_paths(real_data / "crawl-2022").transactions


def test_xblock_counts(xblock_home, xblock):
    assert query(xblock_home, "SELECT count(*) FROM transactions").item() == 221_208
    labels = query(xblock_home, "SELECT label, count(*) FROM labeled_accounts GROUP BY 1 ORDER BY 1")
    assert labels.rows() == [("normal", 1699), ("phishing", 1660)]
    plain, heterogeneous = homogeneous_graphs(xblock), atgraphs(xblock)
    assert (len(plain), plain.nodes, len(plain.paths)) == (3359, 111_956, 220_647)
    assert heterogeneous.nodes == 111_956 + 220_647


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("normal", (74.867, 23.258, 18_078.89, 13_594.80, 35_130_290)),
        ("phishing", (23.943, 8.608, 141.83, 166.32, 5_817_659)),
    ],
)
def test_xblock_means(xblock, label, expected):
    features = account_features(xblock).filter(xblock.accounts["label"] == label)
    means = features.select("in_degree", "out_degree", "in_value", "out_value", "lifetime").mean().row(0)
    assert tuple(map(round, means, (3, 3, 2, 2, 0))) == expected


@pytest.mark.parametrize(("name", "floor"), [("atgraph", 0.975), ("t2a2vec", 0.95)])
def test_the_papers_models_on_xblocks_hold_out(xblock, name, floor):
    split = held_out(xblock)
    scores = RECIPES[name].new().fit(xblock, split.train).predict(xblock, split.test)
    assert classification_metrics(xblock.is_phishing[split.test], scores)["f1"] >= floor


def test_xblocks_whales_cannot_replace_the_bundled_model(xblock):
    audit = audits.ordinary_normals(xblock, Model.load(BUNDLED).usual)
    assert audit.value > audit.limit


@pytest.fixture(scope="module")
def pooled_home(real_data, xblock_home, tmp_path_factory):
    home = Home(shutil.copytree(xblock_home.root, tmp_path_factory.mktemp("pooled") / "home"))
    for name in ("crawl-2025", "crawl-2022"):
        phish("import", real_data / name, PHISH_HOME=str(home.root))
    return home


@pytest.fixture(scope="module")
def pooled(pooled_home):
    return read_dataset(pooled_home, today())


def test_a_model_of_all_the_data_replaces_a_bundled_one_of_a_quarter_though_alerts_were_dismissed(
    pooled, home, tmp_path, monkeypatch
):
    def labelled(keep, **others):
        return replace(
            pooled,
            accounts=pooled.accounts.with_columns(
                pl.when(keep).then(name).otherwise(pl.lit(others.get(name))) for name in ("label", "source")
            ),
        )

    weak = train_model("behaviour", labelled(pl.int_range(pl.len()) % 4 == 0))
    replace(weak, version="bundled-quarter").save(tmp_path / "bundled")
    for module in (package, champion):
        monkeypatch.setattr(module, "BUNDLED", tmp_path / "bundled")
    normal = np.flatnonzero(~pooled.is_phishing & has_enough_history(pooled))
    top = normal[np.argsort(-weak.estimator.predict(pooled, normal))[:150]]
    data = labelled(~pl.int_range(pl.len()).is_in(top), label="normal", source="analyst")

    tracker, tags = Tracker(home), {"crawl_date": str(today())}
    train_and_track(tracker, "behaviour", data, tags)
    compared = compare_and_promote(tracker, data, audits.run_audits(data, ["behaviour"]), today(), tags)
    assert dict(compared.table["model", "verdict"].rows()) == {"behaviour": "promoted", "champion": "replaced"}, (
        compared.notice
    )
    assert chosen_model(home).name == "behaviour" and chosen_model(home).version in compared.table["version"][:1]


def test_pooled_sets(pooled_home, pooled, xblock):
    home = pooled_home
    disputed = "SELECT label FROM labeled_accounts WHERE address = '0x7f183cce61efcabb8d2eb1340f2a94c5eb1bf8e5'"
    assert query(home, disputed).item() == "phishing"
    assert dataset_digest(source_dataset(home, today(), "xblock")) == dataset_digest(xblock)

    model = Model.load(BUNDLED)
    assert len(pooled) == 3359 + 9554 + 642 - 1641
    test = held_out(pooled).test
    flagged = model.estimator.predict(pooled, np.arange(len(pooled))) > model.threshold
    assert flagged[test[(pooled.is_phishing & has_enough_history(pooled))[test]]].mean() > 0.6
    for name, rows in judged_populations(pooled, test, least=1).items():
        assert flagged[rows].mean() < 0.03, name


def test_dismissing_the_top_scoring_normal_accounts_changes_nothing_that_a_model_learns_from(pooled_home, pooled, home):
    shutil.copytree(pooled_home.root, home.root)
    normal = np.flatnonzero(~pooled.is_phishing & has_enough_history(pooled))
    top = normal[np.argsort(-Model.load(BUNDLED).estimator.predict(pooled, normal))[:150]]
    phish("label", *pooled.accounts["address"][top], "normal")
    assert query(home, "SELECT count(*) FROM labeled_accounts WHERE source = 'analyst'").item() == 150
    assert dataset_digest(read_dataset(home, today())) == dataset_digest(pooled)


def test_verdicts_do_not_depend_on_the_collector(xblock_folder, crawl_2022):
    theirs = read_paths(xblock_folder).transactions
    time = pl.col("block_time")
    spans = pl.concat(rows.group_by("account").agg(since=time.min(), until=time.max()) for rows in (theirs, crawl_2022))
    shared = spans.filter(pl.len().over("account") == 2).group_by("account").agg(pl.max("since"), pl.min("until"))
    accounts = shared["account"].to_list()
    first, second = (
        phish_assets.score(
            rows.join(shared, on="account").filter(time.is_between("since", "until")).drop("since", "until"), accounts
        )
        for rows in (theirs, crawl_2022)
    )
    judged = first["verdict"] != "too_little_history"
    assert len(accounts) == 1641
    assert (first["verdict"] == second["verdict"]).filter(judged).mean() >= 0.97


def test_disguise_changes_no_real_score(crawl_2022):
    rows = crawl_2022.filter(pl.col("account") < "0x4", pl.col("from_address") != "genesis")
    scores = phish_assets.score(rows)
    assert phish_assets.score(disguised(rows), mirrored(scores["address"]).to_list())["score"].equals(scores["score"])
