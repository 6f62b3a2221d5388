"""Against anvil, with the local explorer serving its histories."""

import os
import random
import time

import pytest

from phish_assets.cli.materialize import materialize
from phish_assets.clock import today
from phish_assets.errors import PhishError
from phish_assets.store.warehouse import query
from phish_assets_tests.crawl.anvil import Anvil
from phish_assets_tests.crawl.servers import KEY
from phish_assets_tests.crawl.steps import addresses, assert_no_key, column, label, landed_hashes, night, watch
from phish_assets_tests.helpers import DAY2, address, phish, phish_rows

HOUR, DAY = 3_600, 86_400
# Low addresses are precompiled contracts.
CONTRACT, DELEGATED, WATCHED, SCAM, CASH_OUT, FRIEND, LISTED = range(0xA000, 0xA007)


@pytest.fixture
def chain(serve, configure):
    """The node's clock starts at a midnight, 400 days ago."""
    if not os.environ.get("PHISH_TEST_ANVIL"):
        pytest.skip("set PHISH_TEST_ANVIL to the anvil binary")
    anvil = serve(Anvil(os.environ["PHISH_TEST_ANVIL"], start=(int(time.time()) // DAY - 400) * DAY))
    configure(rpc_url=anvil.url)
    return anvil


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
    chain.finalize()

    done = phish("run")
    verdicts = query(home, "SELECT address, verdict FROM scores WHERE crawl_date = $day", day=today())
    assert dict(verdicts.rows()) == {address(SCAM): "phishing", address(FRIEND): "not_flagged"}
    assert "2 could be judged and 1 of those (50%) were flagged" in done.stderr
    assert "partial" not in done.stderr and "stale" not in done.stderr

    # A failed night leaves those scores, and `phish score` fetches an account that the store lacks.
    configure(explorer_api_key=KEY[::-1])
    with pytest.raises(PhishError, match=r"failed.*Invalid API Key"):
        materialize(home, today())
    configure(explorer_api_key=KEY)
    assert column(home, "SELECT address FROM scores ORDER BY 1") == addresses(SCAM, FRIEND)
    [scored] = phish_rows("score", address(CASH_OUT))
    assert (scored["transactions"], scored["complete"]) == (3, True)
    assert_no_key(home, done.stdout, done.stderr)
