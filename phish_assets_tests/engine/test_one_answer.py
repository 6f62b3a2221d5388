"""Findings depend on the facts and the standings, and never on the route, the batch, the chunk or the order."""

import json
import random
import shutil
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from phish_assets.chain import units
from phish_assets.chain.token_facts import Facts
from phish_assets.cli import app
from phish_assets.clock import today
from phish_assets.engine.answers import assess_facts, assess_store
from phish_assets.engine.choosing import chosen_model
from phish_assets.investigation.decisions import decide
from phish_assets.store.imports import land_import
from phish_assets.store.landing import land, withdraw
from phish_assets.store.load import load
from phish_assets.store.snapshots import all_histories
from phish_assets_tests.chain.encoding import address
from phish_assets_tests.detectors.scenes import DOLLAR, ETHER, USDT, Scene, moved, pull
from phish_assets_tests.engine.worlds import CAST, LISTED, SERVICE, landable, random_world
from phish_assets_tests.helpers import accounts_worked_on


def put(home, source, facts):
    batch = land(home, source, today(), facts)
    load(home, today())
    return batch


def with_lists(home):
    labels = pl.DataFrame({"address": [LISTED], "label": ["phishing"]})
    put(
        home,
        "lists",
        {"labels": labels, "names": pl.DataFrame({"address": [SERVICE], "name": "Exchange", "service": True})},
    )
    return home


def from_store(home, addresses=CAST):
    return decide(assess_store(home, today(), addresses, chosen_model(home)), home)


def from_files(home, facts, addresses=CAST):
    return decide(assess_facts(home, facts, addresses, chosen_model(home)), home)


def assert_same(ours, theirs):
    assert_frame_equal(ours.scores, theirs.scores, check_exact=True)
    assert_frame_equal(ours.findings, theirs.findings, check_exact=True)


def in_batches(facts, seed, count=3):
    """Deal the rows out at random, so that a transaction's logs may come before it, and coverage at any time."""
    chance = random.Random(seed)
    dealt = {
        kind: pl.Series([chance.randrange(count) for _ in range(rows.height)], dtype=int)
        for kind, rows in facts.items()
    }
    batches = [{kind: rows.filter(dealt[kind] == number) for kind, rows in facts.items()} for number in range(count)]
    assert all(batch["coverage"].height or batch["fact_coverage"].height for batch in batches)
    return batches


def only_histories(facts):
    return units.histories_of(facts, units.held_accounts(facts))


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow), pytest.param(3, marks=pytest.mark.slow)])
def test_files_and_the_store_agree_in_any_batch_at_any_chunk_size_and_in_any_order(home, seed):
    facts, lists_only = only_histories(random_world(seed)), with_lists(replace(home, root=home.root / "lists"))
    expected = from_files(lists_only, facts)
    assert expected.findings["kind"].n_unique() >= 3

    with_lists(home)
    for number, batch in enumerate(in_batches(facts, seed)):
        put(home, f"batch {number}", batch)
        incremental = from_store(home)
    assert_same(incremental, expected)

    for account in random.Random(seed).sample(CAST, 2):
        for alone in (from_store(home, [account]), from_files(lists_only, facts, [account])):
            assert alone.scores.equals(expected.scores.filter(address=account))
            assert alone.findings.filter(address=account).equals(expected.findings.filter(address=account))

    assert_same(from_files(replace(lists_only, unit_rows=150), facts), expected)
    shutil.rmtree(home.datasets)
    assert_same(from_store(replace(home, unit_rows=150)), expected)


@pytest.mark.parametrize("seed", [5, pytest.param(8, marks=pytest.mark.slow)])
def test_evidence_that_a_late_row_overturns_leaves_the_shards_of_those_who_stay(home, seed):
    """Some pulls first come without their logs, and one is withdrawn, while most accounts keep their shard."""
    facts, home = only_histories(random_world(seed)), with_lists(home)
    pulls = facts["call_actions"].filter(pl.col("caller") != pl.col("owner"))["hash"].unique().sort()
    is_late = pl.col("hash").is_in(pulls.sample(2, seed=seed).implode())
    put(home, "first", Facts(facts, token_transfers=facts["token_transfers"].remove(is_late)))
    before = from_store(home)
    logs = {"token_transfers": facts["token_transfers"].filter(is_late), "coverage": facts["coverage"].head(1)}
    late = put(home, "logs", logs)
    after = from_store(home)
    assert not after.findings.equals(before.findings) and len(all_histories(home, today()).shards) > 1
    assert_same(after, from_files(with_lists(replace(home, root=home.root / "lists")), facts))
    withdraw(home, late)
    load(home, today())
    assert_same(from_store(home), before)


def test_imported_blocks_are_observed_as_a_scan_of_them_is(home):
    blocks = Facts({kind: rows for kind, rows in random_world(4).items() if "coverage" not in kind})
    expected = from_files(home, blocks).findings
    put(home, "dump", blocks)
    assert expected.height and from_store(home).findings.equals(expected)


def test_a_night_reads_only_the_histories_that_new_facts_touch(home):
    facts = only_histories(random_world(1))
    put(home, "first", facts)
    from_store(home)
    payee, late, before = facts["coverage"]["address"][0], Scene(), set(home.datasets.glob("shard-*/*"))
    late.send(address("newcomer"), payee, wei=ETHER, hash="0x" + "e" * 64)
    put(home, "second", {"transactions": landable(late)["transactions"], "coverage": facts["coverage"].head(1)})
    from_store(home)
    assert accounts_worked_on(home, before) == [payee]


def busy_puller():
    """A busy account pulls tokens to LISTED, which alone makes it suspect."""
    scene, caller, owner = Scene(), address("caller"), address("owner")
    logs = [moved(USDT, owner, LISTED, 900 * DOLLAR)]
    scene.send(caller, USDT, pull(owner, LISTED, 900 * DOLLAR), logs=logs, nonce=90_000)
    return caller, landable(scene)


def test_a_caller_who_pulls_to_a_listed_receiver_is_flagged_also_beside_that_receiver(home):
    caller, facts = busy_puller()
    with_lists(home)
    for asked in ([caller], [caller, LISTED]):
        assert from_files(home, facts, asked).scores["kinds"][0].to_list() == ["approval_theft"]


def test_withdrawing_a_list_or_an_import_takes_back_what_followed_from_it(home):
    caller, facts = busy_puller()
    imported = put(home, "dump", facts)
    listing = {"labels": pl.DataFrame({"address": [LISTED], "label": ["phishing"]})}
    for mistake in (put(home, "list", listing), imported):
        put(home, "list", listing)
        assert from_store(home, [caller]).scores["verdict"].item() == "phishing"
        withdraw(home, mistake)
        load(home, today())
        assert from_store(home, [caller]).findings.is_empty()


def test_deleting_the_warehouse_loses_no_answer(home):
    put(with_lists(home), "export", only_histories(random_world(1)))

    def printed():
        return json.loads(CliRunner().invoke(app, ["score", "--format", "json"], catch_exceptions=False).stdout)

    before = printed()
    home.warehouse.unlink()
    assert printed() == before and any(row["kinds"] for row in before)


def test_a_dump_that_is_imported_beside_a_history_is_observed_too(home):
    caller, facts = busy_puller()
    rows = facts["transactions"].with_columns(account=pl.lit(None, pl.String))
    coverage = pl.DataFrame({"address": [SERVICE], "complete": True})
    land_import(with_lists(home), "both", today(), {**facts, "transactions": rows, "coverage": coverage}, {"paths": []})
    load(home, today())
    assert from_store(home, [caller]).scores["kinds"].to_list() == [["approval_theft"]]
