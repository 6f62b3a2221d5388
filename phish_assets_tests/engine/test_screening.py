import os
import signal
import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from phish_assets.chain.calls import decode_calls
from phish_assets.chain.chains import MAINNET, chain_by_id
from phish_assets.chain.delegations import decode_authorizations
from phish_assets.chain.facts import TRANSACTIONS, conform
from phish_assets.chain.logs import decode_logs
from phish_assets.chain.token_facts import Facts
from phish_assets.clock import today
from phish_assets.crawl.watchlist import set_watched
from phish_assets.detectors.standings import Standings
from phish_assets.engine import answers, screening
from phish_assets.engine.answers import assess_store
from phish_assets.engine.choosing import chosen_model
from phish_assets.engine.evidence_store import forget, keep, keep_and_rank
from phish_assets.engine.judging import judge
from phish_assets.engine.policy import load_policy
from phish_assets.engine.screening import observe_blocks, screened
from phish_assets.errors import PhishError
from phish_assets.investigation.screened import screened_on
from phish_assets.store.home import Home
from phish_assets.store.landing import Batch, landed, withdraw
from phish_assets.store.load import load
from phish_assets.store.warehouse import query
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.detectors.test_address_poisoning import FAKE, REAL, STRANGER, THOUSAND, USDT, VICTIM, like

NIGHT, START, DAY = today() - timedelta(days=60), datetime.fromisoformat("2026-02-01"), 7200
A, U = "address", "uint256"


def block_facts(rows):
    kind = pl.when(input="0x").then(pl.lit("transfer")).otherwise(pl.lit("call"))
    return Facts(transactions=conform(rows.with_columns(kind=kind), TRANSACTIONS), **decode_calls(rows))


def piece(*transactions):
    """The piece of transactions (block, sender, receiver, wei, call data)."""
    rows = pl.DataFrame(
        {
            "hash": f"0x{block:064x}",
            "block_number": block,
            "block_time": START + timedelta(seconds=12 * block),
            "from_address": sender,
            "to_address": receiver,
            "value_wei": str(wei),
            "input": "0x" + data.hex(),
            "nonce": 3,
            "failed": False,
        }
        for block, sender, receiver, wei, data in transactions
    )
    return observe_blocks(block_facts(rows), MAINNET)


def pays(block, payee, amount=THOUSAND):
    return block, VICTIM, USDT, 0, call("transfer", [A, U], payee, amount)


def dusts(block, lookalike=FAKE):
    return block, lookalike, VICTIM, 10**9, b""


def kept_findings(home, day, addresses=None):
    return assess_store(home, day, addresses, chosen_model(home)).findings


def found(home, day=NIGHT, addresses=None):
    return dict(kept_findings(home, day, addresses).select("address", "urgent").rows())


@pytest.mark.parametrize(
    "order",
    [(0, 1, 2), (2, 1, 0), *(pytest.param(order, marks=pytest.mark.slow) for order in [(1, 2, 0), (2, 0, 1, 0, 2)])],
)
def test_payment_bait_and_loss_may_lie_in_different_pieces_and_come_in_any_order(home, order):
    pieces = [piece(pays(1, REAL)), piece(dusts(DAY)), piece(pays(4 * DAY, FAKE, 7 * THOUSAND))]
    suspects = [
        keep_and_rank(home, NIGHT + timedelta(days=night), [pieces[index]]) for night, index in enumerate(order)
    ]
    (finding,) = kept_findings(home, NIGHT + timedelta(days=9)).to_dicts()
    assert (finding["address"], finding["urgent"], len(finding["evidence"])) == (FAKE, True, 2)
    assert suspects[:3] == [[], [], [FAKE]]


def test_a_gap_that_is_filled_later_withdraws_what_it_explains(home):
    keep(home, NIGHT, [piece(pays(10, FAKE)), piece(dusts(20, REAL))])
    assert found(home) == {REAL: False}
    keep(home, NIGHT, [piece(pays(5, REAL))])
    assert found(home) == {}


def test_a_sweep_whose_gas_was_paid_in_the_piece_before_is_no_theft(home):
    pull = (10, STRANGER, USDT, 0, call("transferFrom", [A, A, U], VICTIM, STRANGER, 90 * THOUSAND))
    assert keep_and_rank(home, NIGHT, [piece(pull)]) == [STRANGER]
    assert keep_and_rank(home, NIGHT, [piece((5, STRANGER, VICTIM, 10**15, b""))]) == []
    assert found(home) == {}


def test_what_a_night_screened(home):
    pieces = [
        piece(pays(1, REAL), dusts(2), pays(3, FAKE, 2**70), pays(4, FAKE, 5 * THOUSAND), dusts(6, like(REAL, 4, 4)))
    ]
    keep(home, NIGHT, pieces, [range(1, 11)])
    keep(home, NIGHT + timedelta(days=1), pieces, [range(1, 13)])
    first, again = screened_on(home, NIGHT), screened_on(home, NIGHT + timedelta(days=1))
    assert (first.blocks, first.transactions) == (10, 5)
    assert first.kinds.rows() == [("address_poisoning", 2, 1, 4)]
    assert first.losses.select("asset", "amount", "victims").rows() == [(USDT, str(2**70 + 5 * THOUSAND), 1)]
    assert (again.blocks, again.transactions) == (2, 0)


def watch(home, account):
    set_watched(home, NIGHT, [account], watched=True)


def test_unpaid_lookalikes_cannot_crowd_the_findings_but_a_watched_accounts_all_stand(home, monkeypatch):
    monkeypatch.setattr(answers, "MOST_MINOR", 1)
    lookalikes = [like(REAL, 4, trailing) for trailing in (4, 5, 6)]
    keep(home, NIGHT, [piece(pays(1, REAL), *(dusts(2 + n, one) for n, one in enumerate(lookalikes)))])
    assert list(found(home)) == lookalikes[-1:]
    assert list(found(home, addresses=lookalikes[:1])) == lookalikes[:1]
    assert set(found(home, addresses=[VICTIM])) == set(lookalikes)
    watch(home, VICTIM)
    assert set(found(home)) == set(lookalikes)


def test_a_watched_accounts_approval_is_kept_for_when_its_spender_is_flagged(home):
    watch(home, VICTIM)
    approve = call("approve", [A, U], STRANGER, 2**256 - 1)
    keep(home, NIGHT, [piece((1, VICTIM, USDT, 0, approve), (2, REAL, USDT, 0, approve))])
    assert query(home, "SELECT owner, spender, token FROM watched_approvals").rows() == [(VICTIM, STRANGER, USDT)]


@pytest.mark.slow
def test_disk_stays_bounded_and_a_loss_outlives_the_plants(home):
    unpaid = like(REAL, 4, 4)
    keep(home, NIGHT, [piece(pays(1, REAL), dusts(2), dusts(3, unpaid), pays(4, FAKE))])
    for night in range(4, 44, 4):
        keep(home, NIGHT + timedelta(days=night), [piece(pays(night * DAY, address(night)))])
    assert len(list(home.root.glob("screening/moves/*"))) == 8
    assert found(home, NIGHT + timedelta(days=29)) == {FAKE: True, unpaid: False}
    assert found(home, NIGHT + timedelta(days=40), [FAKE, unpaid]) == {FAKE: True}
    assert found(home, NIGHT + timedelta(days=30)) == found(home, NIGHT - timedelta(days=1)) == {}


def test_a_block_that_is_read_again_replaces_what_was_found_in_it(home):
    keep(home, NIGHT, [piece(pays(1, REAL), dusts(2), pays(3, FAKE))])
    keep(home, NIGHT, [piece(pays(3, REAL))])
    assert found(home) == {FAKE: False}
    keep(home, NIGHT, [piece(pays(1, STRANGER), pays(3, STRANGER))])
    assert found(home) == {}


def test_withdrawing_a_scan_takes_back_what_it_made_of_later_blocks(home):
    keep(home, today(), [piece(pays(1, REAL))])
    (first,) = landed(home)
    keep(home, today(), [piece(dusts(2))])
    assert found(home, today()) == {FAKE: False}
    withdraw(home, first)
    load(home, today())
    forget(home, Batch(home.withdrawn / first.id))
    assert found(home, today()) == {}


def test_kept_evidence_outlives_the_warehouse(home):
    keep(home, NIGHT, [piece(pays(1, REAL), dusts(2), pays(3, FAKE))])
    home.warehouse.unlink()
    load(home, today())
    assert found(home) == {FAKE: True}


def test_another_chains_blocks_are_refused(home):
    keep(home, NIGHT, [piece(pays(1, REAL))])
    with pytest.raises(PhishError, match="holds Ethereum \\(chain 1\\), but PHISH_CHAIN_ID is 8453"):
        keep(replace(home, chain=chain_by_id(8453)), NIGHT, [piece(dusts(2))])


def real_blocks(data):
    time = pl.col("block_timestamp").dt.replace_time_zone(None)
    rows = pl.read_parquet(data / "blocks" / "transactions.parquet")
    rows = rows.with_columns(block_time=time, value_wei="value", failed=pl.col("receipt_status") == 0)
    topics = {f"topic{index}": pl.col("topics").list.get(index, null_on_oob=True) for index in range(4)}
    logs = pl.read_parquet(data / "blocks" / "logs.parquet").with_columns(
        block_time=time, hash="transaction_hash", **topics
    )
    return Facts(**block_facts(rows), **decode_logs(logs), **decode_authorizations(rows))


def cut(facts):
    """Pieces, several of which end within the consecutive blocks that hold most poisonings."""
    edges = [0, 18_426_260, 18_426_281, 18_426_290, 24_353_905, 10**9]
    within = (pl.col("block_number").is_between(*span, closed="left") for span in pairwise(edges))
    return [Facts({kind: rows.filter(one) for kind, rows in facts.items()}) for one in within]


@pytest.fixture(scope="module")
def real(real_data):
    facts = real_blocks(real_data)
    whole = judge(screened([facts], MAINNET), Standings(), load_policy(Home(real_data / "no home"))).findings
    assert whole["kind"].n_unique() >= 3
    return cut(facts), whole


@pytest.mark.slow
@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_real_blocks_give_the_same_findings_whole_and_over_several_nights(home, real, step):
    pieces, whole = real
    for night, facts in enumerate(pieces[::step]):
        keep(home, NIGHT + timedelta(days=night), [observe_blocks(facts, MAINNET)])
    assert_frame_equal(kept_findings(home, NIGHT + timedelta(days=9), whole["address"].to_list()), whole)


@pytest.mark.slow
def test_real_blocks_give_the_same_findings_on_dask(home, real):
    from distributed import LocalCluster

    from phish_assets.workers import cluster

    pieces, whole = real
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as local, cluster(local.scheduler_address) as executor:
        keep(home, NIGHT, executor.map(partial(observe_blocks, chain=MAINNET), pieces))
    assert_frame_equal(kept_findings(home, NIGHT, whole["address"].to_list()), whole)


_KILLED = """
import os, pathlib, sys
from phish_assets_tests.engine.test_screening import *
from phish_assets.store.home import Home
def until_killed(pieces):
    yield from pieces
    os.kill(os.getpid(), signal.SIGKILL)
home, data = map(pathlib.Path, sys.argv[1:])
pieces = [observe_blocks(facts, MAINNET) for facts in cut(real_blocks(data))]
keep(Home(home), NIGHT, pieces[:2])
keep(Home(home), NIGHT, until_killed(pieces[2:4]))
"""


@pytest.mark.slow
def test_real_blocks_give_the_same_findings_after_a_kill_in_the_middle_of_a_write(
    home, real, real_data, monkeypatch, request
):
    pieces, whole = real
    environment = os.environ | {"PYTHONPATH": str(request.config.rootpath)}
    killed = subprocess.run([sys.executable, "-c", _KILLED, home.root, real_data], env=environment)
    assert killed.returncode == -signal.SIGKILL
    assert 0 < kept_findings(home, NIGHT).height < whole.height
    monkeypatch.setattr(screening, "MOVES_AT_ONCE", 20_000)
    joined = Facts({kind: pl.concat(facts[kind] for facts in pieces[:3]) for kind in pieces[0]})
    keep(home, NIGHT, [observe_blocks(facts, MAINNET) for facts in (joined, *pieces[3:])])
    assert_frame_equal(kept_findings(home, NIGHT, whole["address"].to_list()), whole)
    assert screened_on(home, NIGHT).transactions == 70_662
