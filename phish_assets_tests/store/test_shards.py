"""A night works on the histories that changed, and ends as a full rebuild would."""

import os
import signal
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

import polars as pl
import pytest
from distributed import Client, LocalCluster

from phish_assets.detectors.payment_scam import predictions
from phish_assets.engine.predicting import snapshot_predictions
from phish_assets.errors import PhishError
from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.papers import account_features
from phish_assets.graphs.first_order import atgraphs
from phish_assets.graphs.graph_set import graph_sizes
from phish_assets.sources.simulation import SimulatedChain
from phish_assets.store import pruning, shards
from phish_assets.store.histories import read_dataset
from phish_assets.store.landing import land, landed, withdraw
from phish_assets.store.load import load
from phish_assets.store.snapshots import open_snapshot, take_snapshot
from phish_assets.store.warehouse import query, replace_date
from phish_assets.workers import cluster
from phish_assets_tests.alerts.nights import MODEL, flag, land_histories, land_list, scam
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, accounts_worked_on, address, transactions

pytestmark = pytest.mark.usefixtures("quick_stores")
CHAIN = SimulatedChain(first_date=DAY1, accounts_per_day=3, backlog_days=30)


@pytest.fixture
def home(home):
    return replace(home, unit_rows=300)


def crawl(home, day):
    batch = land(home, "chain", day, CHAIN.crawl(day))
    load(home, day)
    return batch


def assert_as_rebuilt(home, day, map=map):
    snapshot, whole = take_snapshot(home, day), read_dataset(home, day)
    for derive in (account_features, behaviour_features, partial(graph_sizes, build=atgraphs)):
        assert snapshot.table(derive, map).equals(derive(whole))
    scores = predictions(whole, MODEL)
    assert snapshot_predictions(snapshot, MODEL, map).select(scores.columns).equals(scores)
    assert snapshot.dataset().histories.equals(whole.histories)
    assert snapshot.dataset().effects.equals(whole.effects)
    return snapshot


@pytest.mark.slow
def test_each_night_equals_a_full_rebuild_in_any_order_and_after_a_withdrawal(home):
    batches = [crawl(home, day) for day in (DAY1, DAY2, DAY3)]
    first, *later = (assert_as_rebuilt(home, day) for day in (DAY2, DAY3, DAY1))
    assert len(first.shards) > 2 and first.written == len(first)
    assert all(0 < snapshot.written < len(snapshot) for snapshot in later)
    withdraw(home, batches[1])
    load(home, DAY3)
    assert_as_rebuilt(home, DAY3)


def test_only_accounts_with_new_rows_are_computed_and_a_label_is_no_new_row(home):
    land_histories(home, DAY1, {n: scam(n) for n in range(1, 21)})
    snapshot_predictions(take_snapshot(home, DAY1), MODEL)
    land_histories(home, DAY2, {3: scam(3, victims=50), 21: scam(21)})
    land_list(home, DAY2, "darklist", "phishing", 5)
    before = set(home.datasets.glob("shard-*/*"))
    snapshot_predictions(snapshot := take_snapshot(home, DAY2), MODEL)
    assert accounts_worked_on(home, before) == [address(3), address(21)]
    assert snapshot.accounts.drop_nulls("label")["address"].to_list() == [address(5)]


def test_an_export_that_repeats_what_is_held_changes_only_the_history_that_grew(home):
    land_histories(home, DAY1, {n: scam(n) for n in range(1, 21)})
    take_snapshot(home, DAY1)
    land_histories(home, DAY2, {n: scam(n) for n in range(1, 21)} | {3: scam(3, victims=50)})
    assert assert_as_rebuilt(home, DAY2).written == 1


def test_damage_that_leaves_a_file_its_date_stops_one_run_and_is_mended_by_the_next(home):
    crawl(home, DAY1)
    path = take_snapshot(home, DAY1).shards[0] / "histories.parquet"
    written_at = path.stat().st_mtime_ns
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(written_at, written_at))
    with pytest.raises(ValueError, match="damaged"):
        take_snapshot(home, DAY1).table(account_features)
    assert_as_rebuilt(home, DAY1)


def test_a_history_that_is_cut_short_has_no_balance_at_night_either_until_it_is_known_to_be_whole(home):
    rows = transactions(scam(1))
    span = pl.DataFrame({"address": [address(1)], "until": rows["block_time"].max()})
    known = []
    for day, complete in ((DAY1, False), (DAY2, True)):
        land(home, "export", day, {"transactions": rows, "coverage": span.with_columns(complete=complete)})
        load(home, day)
        known.append(assert_as_rebuilt(home, day).table(behaviour_features)["sweep_share"].count())
    assert known == [0, 1]


def test_accounts_without_a_transaction_have_a_row(home):
    land(home, "export", DAY1, {"coverage": pl.DataFrame({"address": [address(99)], "complete": True})})
    load(home, DAY1)
    assert assert_as_rebuilt(home, DAY1).accounts["transactions"].to_list() == [0]
    land_histories(home, DAY2, {1: scam(1)})
    assert assert_as_rebuilt(home, DAY2).accounts["transactions"].to_list() == [41, 0]


@pytest.mark.parametrize(
    "name", ["histories.parquet", "transactions.parquet", "accounts.parquet", "predictions*.parquet", "centred*.npz"]
)
def test_one_wrong_byte_in_any_file_changes_no_result(home, name):
    crawl(home, DAY1)
    shard = assert_as_rebuilt(home, DAY1).shards[0]
    for path in (next(shard.glob(name)), home.datasets / f"{DAY1}.parquet"):
        content = bytearray(path.read_bytes())
        content[len(content) // 3] ^= 1
        path.write_bytes(content)
    if name == "centred*.npz":
        next(shard.glob("predictions*.parquet")).unlink()
    assert_as_rebuilt(home, DAY1)


@pytest.mark.slow
def test_files_do_not_pile_up_with_the_nights(home):
    land_histories(home, DAY1, {1: scam(1)})
    take_snapshot(home, DAY1)
    (home.landing / ".partial-killed").mkdir()
    assert pruning.prune_datasets(home, keep_dates=1) == 0  # it may be another process's
    for night in range(2, 24):
        land_histories(home, day := DAY1 + timedelta(night), {night: scam(night, victims=5)})
        take_snapshot(home, day)
        for path in [*home.datasets.iterdir(), *home.landing.glob(".partial-*")]:
            os.utime(path, (0, 0))
        pruning.prune_datasets(home, keep_dates=1)
        assert len(list(home.datasets.glob("*/"))) <= shards.MOST_SMALL_SHARDS + 2  # one large, and one too many small
    assert assert_as_rebuilt(home, day).written == 0
    assert len(landed(home)) == 23 and not (home.landing / ".partial-killed").exists()
    with pytest.raises(PhishError, match="missing, pruned or damaged"):
        open_snapshot(home, DAY1)


def test_old_rows_are_pruned_and_an_alert_keeps_its_first_date(home):
    land_histories(home, DAY1, {1: scam(1)})
    features = account_features(read_dataset(home, DAY1)).with_columns(address=pl.lit(address(1)))
    days = [DAY1 + timedelta(night) for night in range(6)]
    for day in days:
        replace_date(home, day, account_features=features)
        flag(home, day, {1: 0.9, 2: 0.1})
    pruning.prune_tables(home, keep_dates=2, spare=days[2])

    def dates_in(table):
        return query(home, f"SELECT DISTINCT crawl_date FROM {table} ORDER BY 1").to_series().to_list()

    assert dates_in("scores") == dates_in("account_features") == dates_in("alert_nights") == [days[2], *days[4:]]
    assert dates_in("flagged_accounts") == [DAY1, days[2], *days[4:]]
    assert query(home, "SELECT status, first_flagged FROM alerts").rows() == [("unchanged", DAY1)]


def test_a_sample_takes_labelled_accounts_first_and_keeps_a_small_class_whole(home):
    land_histories(home, DAY1, {n: scam(n, victims=9) for n in range(1, 61)})  # 10 rows each
    land_list(home, DAY1, "darklist", "phishing", *range(1, 6))
    land_list(home, DAY1, "users", "normal", *range(6, 41))
    snapshot = take_snapshot(home, DAY1)
    assert snapshot.sample(600) is snapshot
    assert dict(snapshot.sample(250).accounts["label"].value_counts().rows()) == {"phishing": 5, "normal": 20}
    sample = snapshot.sample(450)
    assert sample.accounts["label"].null_count() == 5
    assert sample.dataset().histories.equals(read_dataset(home, DAY1, sample.accounts["address"].to_list()).histories)


def die_once(marker, task, shard):
    """The first worker to finish a shard's work is killed before it can report."""
    result = task(shard)
    with suppress(FileExistsError):
        marker.touch(exist_ok=False)
        os.kill(os.getpid(), signal.SIGKILL)
    return result


@pytest.mark.slow
def test_two_workers_give_the_local_results_though_one_is_killed(home, tmp_path):
    crawl(home, DAY1)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as workers,
        cluster(workers.scheduler_address) as executor,
        Client(workers, set_as_default=False) as client,
    ):
        before = set(client.run(os.getpid).values())
        assert_as_rebuilt(home, DAY1, lambda task, each: executor.map(partial(die_once, tmp_path / "died", task), each))
        assert len(before - set(client.run(os.getpid).values())) == 1
