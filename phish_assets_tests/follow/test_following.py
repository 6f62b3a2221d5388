"""The follower against a local node, whose chain grows, forks and goes silent."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from phish_assets.clock import today
from phish_assets.crawl.context import connect
from phish_assets.crawl.scan import scan
from phish_assets.defs.live import screening
from phish_assets.errors import PhishError
from phish_assets.follow.follower import Follower
from phish_assets.follow.pacing import poll_seconds
from phish_assets.follow.settings import FollowSettings
from phish_assets.sources.live.methods import Method
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.load import load
from phish_assets_tests.chain.encoding import address as wallet
from phish_assets_tests.chain.encoding import call
from phish_assets_tests.crawl.servers import Reply, Server
from phish_assets_tests.crawl.steps import assert_no_key, column, kept_findings, label, watch
from phish_assets_tests.helpers import address, phish_rows

SECRET = "whsec_" + "c2VjcmV0" * 4
USDT = 0xDAC17F958D2EE523A2206206994597C13D831EC7
ETHER = 10**18


@pytest.fixture(autouse=True)
def young_chain(home, empty_store, chain, node, configure):
    shutil.copytree(empty_store, home.root, dirs_exist_ok=True)
    chain.finalized = chain.newest = 100
    configure(follow_poll_seconds=0.01)


class Poisoning:
    """A payment, a bait from a look-alike of its payee, and perhaps a payment to that look-alike."""

    def __init__(self, chain, name, block):
        self.chain, self.victim, payee = chain, int(wallet(name), 16), wallet(f"{name}'s payee")
        self.lookalike = payee[:8] + wallet(f"{name}'s poisoner")[8:-6] + payee[-6:]
        chain.pay(self.victim, int(payee, 16), block, 5 * ETHER)
        self.plant(block + 1)

    def plant(self, block):
        self.bait = self.chain.pay(int(self.lookalike, 16), self.victim, block, 1)

    def pay(self, block):
        return self.chain.pay(self.victim, int(self.lookalike, 16), block, 7 * ETHER)


def follow(home, chain, newest, **options):
    """Let the chain grow to a block, follow it that far, and return the events."""
    chain.newest, events = newest, []
    options.setdefault("last_block", newest)
    Follower(home, LiveSettings(), FollowSettings(), lambda _, text: events.append(json.loads(text)), **options).run()
    return events


def said(events):
    return [(event["type"], event["address"], event["block_number"]) for event in events]


def night(home):
    return scan(home, today(), LiveSettings(), screening(home, today()))


def findings(home):
    return kept_findings(home, today()).select("address", "kind", "victims", "transactions").sort("address").rows()


def test_a_finding_is_told_once_again_when_it_turns_urgent_and_withdrawn_with_its_block(home, chain):
    attack = Poisoning(chain, "ann", 101)
    [planted] = follow(home, chain, 103)
    assert said([planted]) == [("finding", attack.lookalike, 102)]
    assert (planted["kind"], planted["transactions"], planted["minor"]) == ("address_poisoning", [attack.bait], True)
    assert follow(home, chain, 104) == []

    lost = attack.pay(105)
    [paid] = follow(home, chain, 105)
    assert (paid["transactions"], paid["urgent"], paid["block_number"]) == ([attack.bait, lost], True, 105)

    chain.reorg(102)  # the new chain is as long as the old one
    [withdrawn] = follow(home, chain, 105, last_block=None, stop=StopAfter(5))
    assert (withdrawn["type"], withdrawn["withdraws"]) == ("withdrawn", paid["id"])
    assert findings(home) == []

    attack.plant(106)
    [again] = follow(home, chain, 106)
    assert len({event["id"] for event in (planted, paid, withdrawn, again)}) == 4


class StopAfter(threading.Event):
    """Stops the follower once it has had nothing to do so many times."""

    def __init__(self, pauses):
        super().__init__()
        self.pauses = pauses

    def wait(self, timeout=None):
        self.pauses -= 1
        if not self.pauses:
            self.set()


def test_a_watched_accounts_approval_to_a_listed_spender_is_an_attack(home, chain):
    watch(home, 1)
    label(home, 0xBAD)
    load(home, today())
    approvals = {
        (owner, spender, amount): "0x" + call("approve", ["address", "uint256"], address(spender), amount).hex()
        for owner, spender, amount in [(1, 0xBAD, 5), (1, 0x600D, 5), (2, 0xBAD, 5)]
    }
    hashes = [chain.pay(owner, USDT, 101, 0, data) for (owner, _, _), data in approvals.items()]
    [event] = [event for event in follow(home, chain, 101) if event["type"] == "attack"]
    assert (event["kind"], event["address"]) == ("approval", address(0xBAD))
    assert (event["victims"], event["transactions"]) == ([address(1)], hashes[:1])


@pytest.mark.slow
def test_the_night_takes_over_what_is_final_and_fetches_no_block_twice(home, chain, node, tmp_path, configure):
    configure(candidate_min_senders=2)
    final, recent = Poisoning(chain, "ann", 101), Poisoning(chain, "bob", 110)
    for sender in (1, 2):
        chain.pay(sender, 0xC0FFEE, 103)
    follow(home, chain, 105)
    follow(home, chain, 115)
    chain.finalized = 112
    assert night(home).problems is None
    assert column(home, "SELECT [first_block, last_block] FROM scans") == [[101, 105]]
    assert address(0xC0FFEE) in column(home, "SELECT address FROM candidates")
    assert [row[0] for row in findings(home)] == sorted([final.lookalike, recent.lookalike])

    final.pay(118)
    assert said(follow(home, chain, 120)) == [("finding", final.lookalike, 118)]
    chain.finalized = 120
    night(home)
    assert sorted(int(number, 16) for number, whole in node.calls("eth_getBlockByNumber") if whole) == [
        *range(101, 121)
    ]
    night(scanned := Home(tmp_path / "scanned"))
    assert findings(home) == findings(scanned)


def test_a_night_drops_what_a_reorg_took_while_no_follower_ran(home, chain):
    attack = Poisoning(chain, "ann", 101)
    follow(home, chain, 103)
    chain.reorg(102)
    chain.finalized = chain.newest = 110
    assert night(home).problems is None
    assert findings(home) == []
    assert said(follow(home, chain, 111)) == [("withdrawn", attack.lookalike, 102)]


def test_a_dead_node_and_a_refusing_webhook_lose_no_event(home, chain, node, serve, configure):
    received, refusals, messages = [], [Reply(status=500), Reply(status=401)], []

    def receive(body, headers):
        if refusals:
            return refusals.pop()
        received.append(Webhook(SECRET).verify(body, headers) | {"signed_id": headers["webhook-id"]})
        return {}

    receiver = serve(Server(lambda *_: receive(*receiver.last_request)))
    configure(event_webhook_url=receiver.url, event_webhook_secret=SECRET)
    attacks = [Poisoning(chain, name, block) for name, block in (("ann", 101), ("bob", 103))]
    failures = iter([Reply(status=502)] * 20)
    node.trouble = lambda method, *params: params[:1] == ("latest",) and next(failures, None)
    events = follow(home, chain, 105, tell=messages.append)
    for block in (106, 107):  # each stop gives the webhook one more try
        follow(home, chain, block)
    assert [event["address"] for event in events] == [attack.lookalike for attack in attacks]
    assert received == [event | {"signed_id": event["id"]} for event in events]
    assert sum("HTTP 502" in message for message in messages) == 1
    assert_no_key(home, *messages)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"rpc_url": ""}, "needs a node"),
        ({"chain_id": 10}, "The node is on chain 1"),
        ({"event_webhook_url": "http://127.0.0.1:9"}, "needs PHISH_EVENT_WEBHOOK_SECRET"),
        ({"event_webhook_secret": "hunter2"}, "whsec_"),
    ],
)
def test_a_wrong_setting_is_named(home, chain, configure, settings, complaint):
    configure(**settings)
    with pytest.raises(PhishError, match=complaint):
        follow(home, chain, 101)


@pytest.mark.parametrize("budget", [20_000, 35_000, 80_000])
def test_a_day_of_polls_fits_the_budget(home, budget):
    with connect(home, today(), LiveSettings(rpc_calls_per_second=6, rpc_calls_per_day=budget)) as context:
        polls = 86_400 / poll_seconds(context.node, Method.logs)
    readings = min(polls, 7_200)
    batches = readings if polls < 7_200 else 0
    assert 0.8 * budget < polls + 7_200 + 4 * readings + batches <= 0.901 * budget


@pytest.mark.slow
def test_after_a_kill_and_a_reorg_the_events_add_up_to_a_scan_of_the_final_chain(home, chain, configure):
    def started():
        return subprocess.Popen([Path(sys.executable).with_name("phish"), "follow"], stdout=subprocess.PIPE, text=True)

    attacks = [Poisoning(chain, f"victim {number}", 101 + 60 * number) for number in range(7)]
    chain.newest = 500
    with started() as first:
        events = [json.loads(first.stdout.readline()) for _ in attacks]
        try:
            [scored] = phish_rows("score", attacks[-1].lookalike)
            with pytest.raises(PhishError, match="Another `phish follow`"):
                follow(home, chain, 500)
        finally:
            first.kill()
    assert scored["kinds"] == ["address_poisoning"]

    chain.reorg(462)
    chain.finalized, chain.newest = 440, 510
    attacks[0].pay(509)
    with started() as second:
        while events[-1]["block_number"] != 509:
            events.append(json.loads(second.stdout.readline()))
        second.send_signal(signal.SIGTERM)
        events += map(json.loads, second.stdout)
    assert second.returncode == 0
    standing = {event["address"]: event for event in events}
    told = sorted(
        (event["address"], event["transactions"]) for event in standing.values() if event["type"] == "finding"
    )
    configure(home=home.root.with_name("empty"))
    assert told == sorted((row["address"], row["transactions"]) for row in phish_rows("scan", "--blocks", "101:510"))
    assert len(told) == 6
