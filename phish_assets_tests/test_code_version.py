"""An edit changes the version of what it bears on, and of nothing else."""

import shutil

import polars as pl
import pytest

from phish_assets import code_version as versions
from phish_assets.code_version import code_version
from phish_assets.definitions import defs
from phish_assets.features.papers import account_features
from phish_assets.models.registry import RECIPES
from phish_assets.store.derived_files import StoredDataset, cached_on_disk, save_dataset
from phish_assets.store.snapshots import take_snapshot
from phish_assets.training.training import model_version, recipe_version
from phish_assets_tests.helpers import dataset, tx

DATA = dataset([1], [tx(2, 1, 1, 0)])


def forget():
    for function in (versions._version, versions._definition, versions._parsed, versions._sql):
        function.cache_clear()


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Edits a copy of the source, from which versions are then read."""
    for name, folder in (("PACKAGE", versions.PACKAGE), ("SQL", versions.SQL)):
        copy = shutil.copytree(folder, tmp_path / folder.name, ignore=shutil.ignore_patterns("__pycache__", "bundled"))
        monkeypatch.setattr(versions, name, copy)

    def replace(path, old, new):
        text = (tmp_path / path).read_text()
        assert old in text
        (tmp_path / path).write_text(text.replace(old, new, 1))
        forget()

    yield replace
    forget()


@pytest.mark.parametrize(
    ("path", "old", "new", "retrained"),
    [
        ("plots.py", "#c0392b", "#ff0000", set()),
        ("models/registry.py", "LightGBM on", "Trees on", set()),
        ("models/atgraph.py", "= 0] = np.nan", "= 0] = 0", {"atgraph"}),
        ("models/behaviour.py", '"verbose": -1', '"verbose": 0', {"behaviour", "blend"}),
        ("models/networks/centred.py", "** -0.5", "** -0.4", {"centred", "blend"}),  # imported inside a method
        ("embeddings/walks.py", '"max_time"),', '"max_amount"),', {"t2a2vec"}),
        ("training/splits.py", "% 5 == 0", "% 5 == 1", set(RECIPES)),
    ],
)
def test_an_edit_retrains_only_the_models_that_it_changes(edit, path, old, new, retrained):
    before = {name: model_version(name, DATA) for name in RECIPES}
    edit(f"phish_assets/{path}", old, new)
    assert {name for name in RECIPES if model_version(name, DATA) != before[name]} == retrained


def test_editing_a_query_changes_only_what_reads_it(edit):
    makers = take_snapshot, "phish_assets.training.retraining:choose_training_set", RECIPES["behaviour"].estimator
    before = [*map(code_version, makers)]
    edit("sql/queries/label_arrivals.sql", "count(address)", "count(label)")
    assert [code_version(maker) != was for maker, was in zip(makers, before, strict=True)] == [False, True, False]
    edit("sql/queries/held_accounts.sql", "SELECT", "SELECT ")
    assert [code_version(maker) != was for maker, was in zip(makers, before, strict=True)] == [True, True, False]


def test_dagster_has_the_same_versions():
    specs = {spec.key.to_user_string(): spec.code_version for spec in defs().resolve_all_asset_specs()}
    assert all(specs[f"{name}_model"] == recipe_version(name) for name in RECIPES)
    assert specs["atgraph_dataset"] == code_version("phish_assets.graphs.first_order:atgraphs")
    assert len(set(specs.values())) > len(specs) / 2


def test_a_derived_file_is_read_again_until_its_code_or_arguments_change(edit, tmp_path):
    calls = []

    @cached_on_disk
    def degrees(data, side) -> pl.DataFrame:
        calls.append(side)
        return data.histories.select(pl.col(side).sum())

    folder = save_dataset(DATA, tmp_path / "data").folder
    assert [degrees(StoredDataset(folder), side).item() for side in ("sent", "received", "sent")] == [0, 1, 0]
    assert calls == ["sent", "received"]
    for path, old, new in [("plots.py", "90", "91"), ("features/flows.py", "count - 1", "count - 2")]:
        account_features(StoredDataset(folder))
        edit(f"phish_assets/{path}", old, new)
        account_features(StoredDataset(folder))
    assert len(list(folder.glob("account_features-*.parquet"))) == 2
