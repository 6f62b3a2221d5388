"""Against anvil, with the local explorer serving its histories."""

import json
import multiprocessing
import os
import random
import signal
import time
from datetime import timedelta
from pathlib import Path

import pytest

from phish_assets.cli.materialize import materialize
from phish_assets.clock import today
from phish_assets.crawl.scan import Screening, scan
from phish_assets.defs.live import screening
from phish_assets.errors import PhishError
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query
from phish_assets.workers import cluster
from phish_assets_tests.chain.encoding import address as wallet
from phish_assets_tests.chain.encoding import call
from phish_assets_tests.crawl.anvil import Anvil
from phish_assets_tests.crawl.servers import KEY
from phish_assets_tests.crawl.steps import assert_no_key, column, kept_findings, label, landed_hashes, night, watch
from phish_assets_tests.detectors.scenes import DOLLAR, PAIR_AND_NUMBER, USDT, approve
from phish_assets_tests.helpers import DAY1, DAY2, address, phish, phish_rows

HOUR, DAY = 3_600, 86_400
# Low addresses are precompiled contracts.
CONTRACT, DELEGATED, WATCHED, SCAM, CASH_OUT, FRIEND, LISTED = range(0xA000, 0xA007)
VICTIM, OPERATOR, AFFILIATE, PAYER, PAYEE = map(wallet, ["victim", "operator", "affiliate", "payer", "payee"])
LOOKALIKE = PAYEE[:7] + wallet("lookalike")[7:-5] + PAYEE[-5:]


@pytest.fixture
def chain(serve, configure):
    """The node's clock starts at a midnight, 400 days ago."""
    if not os.environ.get("PHISH_TEST_ANVIL"):
        pytest.skip("set PHISH_TEST_ANVIL to the anvil binary")
    anvil = serve(Anvil(os.environ["PHISH_TEST_ANVIL"], start=(int(time.time()) // DAY - 400) * DAY))
    configure(rpc_url=anvil.url)
    return anvil


def rob(chain, between=lambda: None):
    """Play a drain and a poisoning that only logs show, with a pause between the real payment and the look-alike."""
    code = json.loads((Path(__file__).parents[1] / "detectors" / "contracts" / "bytecode.json").read_text())
    token, drainer, forger = (
        chain.send(wallet(name), None, bytes.fromhex(code[name][2:])) for name in ("Token", "Drainer", "Forger")
    )
    chain.call("anvil_setCode", USDT, chain.call("eth_getCode", token, "latest"))
    for owner in (VICTIM, PAYER):
        chain.send(wallet("bank"), USDT, call("give", ["address", "uint256"], owner, 5_000 * DOLLAR))
    chain.send(VICTIM, USDT, approve(drainer))
    chain.send(PAYER, USDT, call("transfer", ["address", "uint256"], PAYEE, 2_000 * DOLLAR))
    chain.finalize()
    between()
    chain.send(wallet("kit"), drainer, call("drain", ["address"] * 4, USDT, VICTIM, OPERATOR, AFFILIATE))
    chain.send(wallet("poisoner"), forger, call("forge", PAIR_AND_NUMBER, PAYER, LOOKALIKE, 2_000 * DOLLAR))
    chain.finalize()


def scan_until_killed(home):
    """Die once the findings are kept, and before the scan's position is."""
    real = screening(home, DAY2)
    dying = Screening(real.digest, lambda *digests: [real.keep(*digests), os.kill(os.getpid(), signal.SIGKILL)])
    scan(home, DAY2, LiveSettings(), dying)


@pytest.mark.slow
def test_a_node_alone_finds_the_same_whole_over_two_nights_by_logs_on_dask_and_after_a_kill(
    chain, tmp_path, monkeypatch
):
    def scan_into(name, day=DAY2, each=map, **settings):
        home = Home(tmp_path / name)
        assert scan(home, day, LiveSettings(**settings), screening(home, day), each).problems is None
        found = kept_findings(home, day).sort("address", "kind")
        return found.select("address", "kind", "victims", "transactions").rows()

    rob(chain, between=lambda: scan_into("two nights", DAY1))
    whole = scan_into("whole")
    accused = {(address, kind) for address, kind, _, _ in whole}
    assert accused >= {(AFFILIATE, "approval_theft"), (LOOKALIKE, "address_poisoning")}
    assert not {VICTIM, PAYER, PAYEE} & {address for address, _ in accused}
    assert scan_into("two nights") == whole

    monkeypatch.setattr("phish_assets.crawl.blocks.PIECE", timedelta(seconds=48))
    doomed = multiprocessing.get_context("spawn").Process(target=scan_until_killed, args=[Home(tmp_path / "again")])
    doomed.start()
    doomed.join()
    assert doomed.exitcode == -signal.SIGKILL
    assert scan_into("again", scan_method="logs") == whole
    from distributed import LocalCluster

    with (
        LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as local,
        cluster(local.scheduler_address) as workers,
    ):
        assert scan_into("dask", each=workers.map) == whole


@pytest.mark.slow
def test_sampling_skips_a_contract_and_keeps_a_delegated_wallet(home, chain, explorer, configure):
    configure(normal_samples_per_night=500)
    chain.pay(FRIEND, CASH_OUT, 1)  # on a day without phishing
    chain.pay(CONTRACT, SCAM, 1, after=DAY)
    chain.pay(DELEGATED, LISTED, 1)
    chain.pay(SCAM, LISTED, 1)
    chain.call("anvil_setCode", address(CONTRACT), "0x60006000fd")
    chain.call("anvil_setCode", address(DELEGATED), "0xef0100" + address(CONTRACT)[2:])
    chain.finalize()
    label(home, SCAM, LISTED)
    assert night(home).problems is None
    # Two draws share three senders, so the one that finds nobody has seen them all.
    assert column(home, "SELECT address FROM samples_facts ORDER BY 1") == [address(DELEGATED), None]
    assert column(home, "SELECT address FROM labeled_accounts WHERE label = 'normal'") == [address(DELEGATED)]


@pytest.mark.slow
def test_a_reorg_leaves_no_trace(home, chain, explorer, configure):
    configure(candidates_per_night=500, candidate_min_senders=2)
    watch(home, WATCHED)
    before = chain.pay(FRIEND, WATCHED, 1)
    chain.finalize()
    doomed = [chain.pay(sender, WATCHED, 2) for sender in (FRIEND, SCAM)]
    assert [row["hash"] for row in chain.history(address(WATCHED))] == [before, *doomed]
    night(home)

    chain.call("anvil_reorg", 2, [])
    after = chain.pay(LISTED, WATCHED, 3)
    chain.finalize()
    assert night(home, DAY2).problems is None
    assert landed_hashes(home) == sorted([before, after])
    assert column(home, "SELECT [first_block, last_block] FROM scans_facts ORDER BY 1") == [[0, 3], [4, 6]]


@pytest.mark.slow
def test_the_nightly_job_discovers_and_flags_a_phishing_pattern(home, chain, explorer, configure):
    configure(candidates_per_night=500)
    chance = random.Random(0)
    # For a year, three acquaintances and an ordinary account pay each other now and then.
    for turn in range(30):
        pair = (FRIEND, 0xB000 + turn % 3)[:: chance.choice([1, -1])]
        chain.pay(*pair, chance.uniform(0.01, 2), after=13 * DAY + chance.randrange(HOUR))
    # Then thirty strangers pay a new account once each, and it passes everything on.
    chain.time = int(time.time()) - DAY
    for wave in range(3):
        amounts = [chance.choice([0.1, 0.5, 0.5, 1, 1, 2, 5, round(chance.uniform(0.1, 3), 4)]) for _ in range(10)]
        for victim, amount in enumerate(amounts):
            chain.pay(0xC000 + 10 * wave + victim, SCAM, amount, after=chance.randrange(60, HOUR // 2))
        chain.pay(SCAM, CASH_OUT, sum(amounts) - 0.001, after=600)
    rob(chain)

    done = phish("run")
    found = set(query(home, "SELECT address, kind FROM findings WHERE crawl_date = $day", day=today()).rows())
    assert found >= {(AFFILIATE, "approval_theft"), (LOOKALIKE, "address_poisoning"), (address(SCAM), "payment_scam")}
    assert AFFILIATE in column(home, "SELECT address FROM candidates JOIN checkpoints USING (address) WHERE suspect")
    assert "read with their receipts" in done.stderr
    verdicts = query(home, "SELECT address, verdict FROM scores WHERE crawl_date = $day", day=today())
    verdicts = dict(verdicts.rows())
    assert [verdicts[account] for account in (address(SCAM), AFFILIATE)] == ["phishing"] * 2
    assert [account for account, verdict in verdicts.items() if verdict == "not_flagged"] == [address(FRIEND)]
    flagged = column(home, "SELECT count(*) FROM candidates JOIN scores USING (address) WHERE verdict = 'phishing'")[0]
    assert f"{flagged + 1} could be judged and {flagged} of those" in done.stderr
    assert "partial" not in done.stderr and "stale" not in done.stderr

    # A failed night leaves those scores, and `phish score` fetches an account that the store lacks.
    configure(explorer_api_key=KEY[::-1])
    with pytest.raises(PhishError, match=r"failed.*Invalid API Key"):
        materialize(home, today())
    configure(explorer_api_key=KEY)
    assert column(home, "SELECT address FROM scores ORDER BY 1") == sorted(verdicts)
    [scored] = phish_rows("score", address(CASH_OUT))
    assert (scored["transactions"], scored["complete"]) == (3, True)
    assert_no_key(home, done.stdout, done.stderr)
