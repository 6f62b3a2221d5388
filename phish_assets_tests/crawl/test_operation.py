"""Settings, the watchlist, top-ups, the chain id and the assets' checks."""

import json
import re
import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from phish_assets.cli.materialize import materialize
from phish_assets.clock import today
from phish_assets.crawl import Budget, top_up
from phish_assets.crawl.health import health, stale_crawl
from phish_assets.errors import PhishError
from phish_assets.settings import Settings
from phish_assets.sources.live.meter import Meter
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.histories import read_dataset
from phish_assets_tests.crawl.servers import KEY, Reply
from phish_assets_tests.crawl.steps import addresses, column, night, scan_blocks, watch
from phish_assets_tests.helpers import DAY1, DAY2, address, phish, phish_rows

LIVE_ASSETS = ["label_lists", "screened_blocks", "live_crawl"]
EXAMPLE = Path(__file__).parents[2] / ".env.example"


def failed_checks(outcome):
    return {check.check_name: check.description for check in outcome.get_asset_check_evaluations() if not check.passed}


def test_a_key_selects_the_service_that_issued_it_and_nothing_else_selects_any():
    assert (LiveSettings().any_source, LiveSettings().explorer_address) == (False, "")
    etherscan, blockscout = LiveSettings(explorer_api_key=KEY), LiveSettings(explorer_api_key="proapi_1", chain_id=10)
    assert (etherscan.explorer_address, etherscan.explorer_budget) == ("https://api.etherscan.io/v2/api", 100_000)
    assert (blockscout.explorer_address, blockscout.explorer_budget) == ("https://api.blockscout.com/10/api", 5_000)
    assert KEY not in repr(LiveSettings(explorer_api_key=KEY, rpc_url=f"http://127.0.0.1/{KEY}"))


def test_the_example_names_every_setting_and_turns_nothing_on():
    named = set(re.findall(r"^#? ?PHISH_(\w+)=", EXAMPLE.read_text(), re.MULTILINE))
    assert named >= {name.upper() for name in LiveSettings.model_fields | Settings.model_fields} - {
        "MLFLOW_TRACKING_URI"
    }
    assert not LiveSettings(_env_file=EXAMPLE).any_source
    Path(".env").write_text(re.sub(r"^# (?=PHISH_|  +[\w-]+=)", "", EXAMPLE.read_text(), flags=re.MULTILINE))
    assert len(LiveSettings().lists) == 6 and Settings().keep_dates == 7


def test_the_budget_is_shared_between_processes_and_starts_again_each_day(tmp_path):
    def meter(day):
        return closing(Meter(tmp_path / "calls.db", "explorer", day, per_second=1_000, per_day=5))

    with meter(DAY1) as one, meter(DAY1) as other, meter(DAY2) as next_day:
        assert [one.take(3), other.take(3), other.take(2), one.take()] == [True, False, True, False]
        assert (one.left(), next_day.left()) == (0, 5)


@pytest.mark.slow
def test_watch_adds_lists_and_removes(tmp_path):
    (tmp_path / "accounts.txt").write_text(f"{address(2)}\n{address(1)}\n")
    added = phish("watch", address(0xABC).replace("abc", "ABC"), "--accounts", "accounts.txt")
    assert "Added 3" in added.stderr and "PHISH_EXPLORER_API_KEY" in added.stderr
    phish("watch", "--remove", address(2))
    assert "0x12" in phish("watch", address(3), "0x12", succeeds=False).stderr
    assert [row["address"] for row in phish_rows("watch")] == addresses(1, 0xABC)


def test_top_up_fetches_what_is_missing_or_stale(home, chain, explorer, monkeypatch, caplog):
    chain.pay(9, 1, block=5)
    assert top_up(home, addresses(1, 2), LiveSettings()) == {}
    assert read_dataset(home, today()).accounts["address"].to_list() == addresses(1, 2)
    chain.pay(9, 1, block=1_001)
    chain.finalized += 1
    explorer.calls.clear()
    assert top_up(home, addresses(1, 2), LiveSettings()) == {}
    assert explorer.calls == []

    monkeypatch.setattr("phish_assets.crawl.on_demand.STALE_AFTER", timedelta(0))
    explorer.trouble = lambda query: query.get("address") == address(3) and Reply(b"", 502)
    assert top_up(home, addresses(1, 3), LiveSettings()) == {address(3): "The explorer answered HTTP 502."}
    assert read_dataset(home, today()).histories.height == 2

    explorer.trouble = lambda query: query["action"] == "tokentx" and Reply(b"", 502)
    behind = top_up(home, addresses(1), LiveSettings())
    assert behind == {address(1): "Its token transfers could not be fetched. The explorer answered HTTP 502."}

    explorer.daily_limit = 0
    assert "Max daily" in top_up(home, addresses(1), LiveSettings())[address(1)]
    assert f"could not be brought up to date, such as {address(1)}. The explorer answered: Max daily" in caplog.text


def test_top_ups_share_a_budget_of_calls(home, explorer):
    budget = Budget(10)
    assert top_up(home, addresses(1), LiveSettings(), budget) == {}
    assert budget.left == 10 - 6
    behind = top_up(home, addresses(2), LiveSettings(), budget)
    assert "the 4 calls that were set aside" in behind[address(2)]
    assert (budget.left, len(explorer.calls)) == (0, 10)


def test_top_up_without_an_explorer_loads_no_http_client(home):
    script = (
        "import sys; from phish_assets.crawl import LiveSettings, top_up;"
        "from phish_assets.settings import configured_home;"
        f"top_up(configured_home(), ['{address(1)}'], LiveSettings()); sys.exit('httpx' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not home.root.exists()


@pytest.mark.slow
def test_a_source_on_another_chain_is_refused(home, chain, explorer, node, configure):
    configure(scan_blocks_per_night=0)
    watch(home, 1)
    chain.chain_id = 10
    with pytest.raises(PhishError, match="The node is on chain 10, but PHISH_CHAIN_ID is 1"):
        night(home)
    chain.chain_id = 1
    night(home)
    assert column(home, "SELECT chain_id FROM chain_facts") == [1]

    chain.chain_id = 10
    explorer.calls.clear()
    for source, change in {
        "The node": {},
        "The explorer's URL": {"explorer_url": f"{explorer.url}/10/api"},
        "PHISH_CHAIN_ID": {"chain_id": 10},
    }.items():
        configure(**change)
        with pytest.raises(PhishError, match=f"{source} is on chain 10, but this store holds chain 1"):
            night(home, DAY2)
    assert explorer.calls == []


@pytest.mark.slow
def test_only_todays_partition_of_a_real_home_contacts_anyone(home, explorer, configure):
    configure(label_lists=f"scams={explorer.url}/list.json")
    watch(home, 1)
    assert failed_checks(materialize(home, today() - timedelta(days=1), LIVE_ASSETS)) == {}
    home.simulation.write_text(json.dumps({}))
    materialize(home, today(), LIVE_ASSETS)
    top_up(home, addresses(1), LiveSettings())
    assert explorer.calls == []


@pytest.mark.slow
def test_a_detector_that_fails_on_a_block_fails_a_check_and_the_night_goes_on(home, explorer, node, monkeypatch):
    monkeypatch.setattr("phish_assets.engine.screening.observe_blocks", lambda facts, chain: 1 / 0)
    watch(home, 1)
    failed = failed_checks(materialize(home, today(), LIVE_ASSETS))
    assert "division by zero" in failed["scan_current"] and explorer.asked == addresses(1)
    assert column(home, "FROM scans") == []


@pytest.mark.slow
def test_checks_fail_on_a_partial_or_stale_crawl_and_block_nothing(home, chain, explorer, configure):
    chain.pay(9, 1, block=5)
    watch(home, 1, 2)
    explorer.trouble = lambda query: query.get("address") == address(2) and Reply(b"", 502)
    configure(label_lists="scams=missing.txt", candidates_per_night=1, scan_blocks_per_night=10)
    scan_blocks(home, today())
    chain.finalized += 25
    failed = failed_checks(materialize(home, today(), [*LIVE_ASSETS, "labeled_accounts", "transactions"]))
    assert set(failed) == {"lists_read", "scan_current", "crawl_whole", "crawl_fresh"}
    assert "15 blocks are left" in failed["scan_current"]
    assert sorted(health(home, today()).problems) == sorted(failed.values())
    assert "1 accounts failed" in failed["crawl_whole"] and "2020-09-14 03:25" in failed["crawl_fresh"]
    assert column(home, "SELECT count(*) FROM transactions") == [1]

    chain.start = int(time.time()) - 12 * 1_100
    night(home, today())
    assert stale_crawl(home, today()) is None
