from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl
import pytest
from distributed import LocalCluster

from phish_assets.embeddings.skipgram import WalkSettings, walk_embedding
from phish_assets.errors import PhishError
from phish_assets.store.derived_files import derived_file, fingerprint, save_dataset
from phish_assets.store.landing import land
from phish_assets.studies import atgraph, t2a2vec
from phish_assets.studies.trials import Runner, trial_result
from phish_assets.training.tracking import Tracker
from phish_assets.workers import cluster
from phish_assets_tests.helpers import DAY1, phish, phish_rows, simulated_dataset, simulated_facts


class CountingExecutor(ThreadPoolExecutor):
    def __init__(self):
        super().__init__(1)
        self.trials = []

    def submit(self, function, folder, trial):
        self.trials.append(trial)
        return super().submit(function, folder, trial)


@pytest.fixture
def runner(home):
    with CountingExecutor() as executor:
        yield Runner(
            save_dataset(simulated_dataset(accounts_per_day=3), home.datasets / "studied"),
            executor,
            lambda done, total: None,
        )


def tables(findings):
    return {section.name: section.table for section in findings.sections}


def test_the_atgraph_study_shares_its_folds_and_resumes(runner):
    results = tables(atgraph.study(runner, ["sf", "graph2vec", "gcn", "all_features"], full=False, literal=False))[
        "results"
    ]
    assert results.select("graph", "method").rows() == [
        *(("atgraph", method) for method in ("sf", "graph2vec", "gcn", "all_features")),
        *(("homogeneous", method) for method in ("sf", "graph2vec", "gcn")),
    ]
    assert results.filter(graph="atgraph")["auroc"].min() > 0.7
    assert len({trial.split.test.tobytes() for trial in runner.executor.trials}) == 5

    lost = runner.executor.trials[3]
    derived_file(runner.dataset, trial_result, lost.estimator, lost.split).unlink()
    runner.executor.trials.clear()
    atgraph.study(runner, ["sf", "graph2vec", "gcn", "all_features"], full=False, literal=False)
    assert [fingerprint(trial) for trial in runner.executor.trials] == [fingerprint(lost)]


@pytest.mark.slow
def test_the_grid_is_searched_without_the_test_fold(runner, monkeypatch):
    monkeypatch.setattr(atgraph, "WIDTHS", (4, 8))
    monkeypatch.setattr(atgraph, "DEPTHS", (2,))
    monkeypatch.setattr(atgraph, "HALVING", ((1, 1),))
    found = tables(atgraph.study(runner, ["gcn"], full=True, literal=False))
    assert (found["results"].height, found["grid"].height, set(found["grid"]["width"]) <= {4, 8}) == (2, 10, True)
    outer = {frozenset(t.split.train) for t in runner.executor.trials if "contest" not in t.labels}
    inner = {frozenset([*t.split.train, *t.split.test]) for t in runner.executor.trials if "contest" in t.labels}
    assert inner == outer


@pytest.mark.slow
def test_the_t2a2vec_study_runs_every_method_and_sweep(runner, monkeypatch):
    monkeypatch.setattr(t2a2vec, "TRAINING_SHARES", {"D2": 0.7})
    monkeypatch.setattr(t2a2vec, "DIMENSIONS", (4,))
    monkeypatch.setattr(t2a2vec, "SWEEPS", {"l": ("length", (3,)), "alpha": ("alpha", (0, 1))})
    monkeypatch.setattr(t2a2vec, "FULL_REPEATS", 1)
    monkeypatch.setattr(t2a2vec, "SWEEP_REPEATS", 1)
    findings = t2a2vec.study(runner, [], full=True, literal=False)
    found = tables(findings)
    assert set(found["results"]["method"]) == set(t2a2vec.methods(literal=False))
    assert found["results"].filter(method="t2a2vec")["classifier"].n_unique() == 5
    learners = found["results"].filter(pl.col("method").is_in(["gcn", "gat", "graphsage", "t2a2vec"]))
    assert learners["auroc"].min() > 0.65
    assert (found["dimensions"].height, found["sensitivity"].height, found["feature_statistics"].height) == (6, 3, 36)
    assert "first transaction alone gives F1" in findings.sections[0].note


def test_only_computes_what_its_method_needs(runner):
    t2a2vec.study(runner, ["deepwalk"], full=False, literal=False)
    embeddings = list(runner.dataset.folder.glob("*_embedding-*.npz"))
    assert embeddings == [derived_file(runner.dataset, walk_embedding, "unbiased", WalkSettings())]
    with pytest.raises(PhishError, match="no method called magic"):
        t2a2vec.study(runner, ["magic"], full=False, literal=False)


@pytest.mark.slow
def test_the_command_prints_the_table_and_logs_the_report(home):
    land(home, "<b>export</b>", DAY1, simulated_facts())
    rows = phish_rows("study", "t2a2vec", "--only", "deepwalk", "--source", "<b>export</b>", "--date", DAY1)
    assert [row["split"] for row in rows] == ["D1", "D2", "D3"]
    assert all(row["seconds"] > row["embed_seconds"] > 0 for row in rows)
    page = (home.study_reports("t2a2vec", DAY1) / "report.html").read_text()
    assert "&lt;b&gt;export" in page and "date_alone" in page
    (run,) = Tracker(home, "studies").find("t2a2vec_study")
    assert run.data.metrics["D2.deepwalk.random_forest.f1"] == pytest.approx(rows[1]["f1"])
    assert "The sources are: <b>export</b>" in phish("study", "atgraph", "--source", "other", succeeds=False).stderr


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_results(runner, tmp_path):
    local = tables(t2a2vec.study(runner, ["features_alone"], full=False, literal=False))["results"]
    elsewhere = save_dataset(simulated_dataset(accounts_per_day=3), tmp_path / "elsewhere")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as workers,
        cluster(workers.scheduler_address) as executor,
    ):
        findings = t2a2vec.study(Runner(elsewhere, executor, runner.on_progress), ["features_alone"], False, False)
    assert tables(findings)["results"].drop("seconds").equals(local.drop("seconds"))


@pytest.mark.slow
def test_evaluate_prints_the_forward_test(home):
    land(home, "export", DAY1, simulated_facts())
    rows = phish_rows("evaluate", "--model", "behaviour", "--cutoff", "2026-02-10")
    assert [(row["model"], row["cutoff"]) for row in rows] == [("behaviour", "2026-02-10")] * 4
    assert rows[0]["auprc"] > 0.5
    kinds = pl.read_csv(next(home.reports.glob("evaluation-*/kinds.csv")))
    assert "approval_theft" in kinds["kind"] and "payment_scam" not in kinds["kind"]


def test_a_seed_draws_other_splits_and_the_report_names_its_shortcuts(runner):
    found = [atgraph.study(replace(runner, seed=seed), ["sf"], False, False) for seed in (0, 1, 0)]
    assert [trial.estimator.seed for trial in runner.executor.trials] == [0] * 10 + [1] * 10
    assert len({trial.split.test.tobytes() for trial in runner.executor.trials}) == 10
    assert "No shortcut was taken" in found[0].sections[0].note
    main = atgraph.study(runner, ["sf", "graph2vec"], False, False).sections[0]
    assert dict(main.table["method", "shortcuts"].rows()) == {"sf": "none", "graph2vec": "short documents"}
    assert "SVD" in main.note
