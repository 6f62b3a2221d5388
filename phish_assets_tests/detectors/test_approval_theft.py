from datetime import timedelta

import polars as pl
import pytest

from phish_assets.chain.facts import conform
from phish_assets.chain.token_facts import FACT_COVERAGE, INTERNAL_TRANSFERS
from phish_assets.chain.tokens import PERMIT2
from phish_assets.detectors.standings import Standings
from phish_assets.engine.answers import find
from phish_assets_tests.chain.encoding import address, call, log
from phish_assets_tests.detectors.scenes import (
    AFFILIATE,
    BYSTANDER,
    CONTRACT,
    DOLLAR,
    ETHER,
    OPERATOR,
    PAIR_AND_NUMBER,
    THIEF,
    TOKEN,
    USDT,
    VICTIM,
    Scene,
    approve,
    approve_all,
    found,
    moved,
    multicall,
    permit,
    pull,
    roles,
)

KIND, LOOT, DAY = "approval_theft", 5_000 * DOLLAR, timedelta(days=1)
SPLIT = pull(VICTIM, OPERATOR, LOOT // 5), pull(VICTIM, AFFILIATE, LOOT * 4 // 5)
CONDUIT, WETH = "0x1e0049783f008a0085193e00003d00cd54003c71", "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2"
JUNK, HIDDEN, NOBODY = address("junk"), b"\x12\x34\x56\x78", "0x" + "0" * 40
GANG = {THIEF: "caller", CONTRACT: "contract", OPERATOR: "receiver", AFFILIATE: "receiver"}
PROCEEDS = 73_918_204_551_730_662_091
OWNERS = [address(f"owner {number}") for number in range(6)]


def accused(facts, **standings):
    return roles(KIND, facts, **standings)


def losses(facts, **standings):
    """The sign and amount of each thing that left its owner, with the receiver."""
    steps = find(facts, Standings.of(**standings)).steps.filter(kind=KIND).drop_nulls("amount")
    return set(steps.select("sign", "counterparty", pl.col("amount").cast(pl.Int128)).rows())


def one_call(receiver, data, **fields):
    scene = Scene()
    scene.send(THIEF, receiver, data, **fields)
    return scene.blocks()


def split(token=USDT, owner=VICTIM, first=OPERATOR, percent=20):
    cut = LOOT * percent // 100
    return [moved(token, owner, first, cut), moved(token, owner, AFFILIATE, LOOT - cut)]


def nft(sender, receiver, id):
    return log("Transfer", PAIR_AND_NUMBER, [sender, receiver, id], 3, TOKEN)


def safe(target, data):
    types = ["address", "uint256", "bytes", "uint8", "uint256", "uint256", "uint256", "address", "address", "bytes"]
    return call("execTransaction", types, target, 0, data, 0, 0, 0, 0, NOBODY, NOBODY, b"signed")


def pay(receiver, amount):
    return call("transfer", ["address", "uint256"], receiver, amount)


def gasless(dollars, fee):
    pulls = pull(VICTIM, OPERATOR, dollars * DOLLAR), pull(VICTIM, AFFILIATE, fee * DOLLAR)
    return multicall(USDT, permit(VICTIM, CONTRACT), *pulls)


def through_two_pools(*first_pools):
    second = address("second pool")
    return [*(moved(WETH, pool, second, ETHER) for pool in first_pools), moved(TOKEN, second, VICTIM, PROCEEDS)]


def test_a_drainers_split_names_everyone_but_the_victim():
    facts = one_call(CONTRACT, multicall(USDT, permit(VICTIM, CONTRACT), *SPLIT), nonce=50_000, logs=split())
    findings = found(KIND, facts)
    assert dict(findings["address", "role"].rows()) == GANG
    assert findings["victims"].to_list() == [[VICTIM]] * 4
    cut = findings.filter(address=OPERATOR).row(0, named=True)
    assert (
        cut["reasons"] == f"it received 20% of the tokens that {THIEF} took from other people (1 transaction, 1 victim)"
    )
    assert [(step["asset"], step["amount"]) for step in cut["evidence"]] == [(USDT, "1000000000")]


@pytest.mark.parametrize(
    "logs",
    [
        split(),
        [moved(USDT, VICTIM, CONTRACT, LOOT), *split(owner=CONTRACT)],
        [*split(), moved(JUNK, BYSTANDER, VICTIM, ETHER), moved(USDT, VICTIM, BYSTANDER, 1)],
        [*split(), moved(USDT, BYSTANDER, VICTIM, 20 * DOLLAR)],
    ],
    ids=["plain", "through the contract", "with decoys", "with a pittance back"],
)
def test_logs_show_a_split_that_the_call_data_hides(logs):
    assert accused(one_call(CONTRACT, HIDDEN, logs=logs, nonce=70)) == GANG


@pytest.mark.parametrize("percent", [4, 5, 10])
@pytest.mark.parametrize("hidden", [False, True])
def test_a_small_cut_is_a_drainers_unless_the_caller_is_as_busy_as_a_platform(percent, hidden):
    cut = LOOT * percent // 100
    data = HIDDEN if hidden else multicall(USDT, pull(VICTIM, OPERATOR, cut), pull(VICTIM, AFFILIATE, LOOT - cut))
    for nonce, named in ((70, GANG), (70_000, {})):
        scene = Scene()
        scene.send(VICTIM, USDT, approve(CONTRACT))
        scene.send(THIEF, CONTRACT, data, logs=split(percent=percent), nonce=nonce)
        assert accused(scene.blocks()) == named


@pytest.mark.parametrize(
    "back",
    [moved(JUNK, giver, VICTIM, PROCEEDS) for giver in (BYSTANDER, CONTRACT, NOBODY)]
    + [moved(WETH, BYSTANDER, VICTIM, ETHER // 1000)],
    ids=["junk from a stranger", "junk from the contract", "minted junk", "a pittance"],
)
@pytest.mark.parametrize("hidden", [False, True])
def test_what_is_handed_back_by_someone_who_was_not_paid_hides_no_theft_in_blocks(back, hidden):
    scene = Scene()
    scene.send(VICTIM, USDT, approve(CONTRACT))
    data = HIDDEN if hidden else multicall(USDT, pull(VICTIM, OPERATOR, LOOT))
    scene.send(THIEF, CONTRACT, data, logs=[moved(USDT, VICTIM, OPERATOR, LOOT), back])
    assert accused(scene.blocks()) == {THIEF: "caller", CONTRACT: "contract", OPERATOR: "receiver"}


def test_a_contract_that_passes_all_on_was_not_paid_for_its_junk():
    passed_on = [moved(USDT, VICTIM, CONTRACT, LOOT), moved(USDT, CONTRACT, OPERATOR, LOOT)]
    logs = [*passed_on, moved(JUNK, CONTRACT, VICTIM, ETHER)]
    assert THIEF in accused(one_call(CONTRACT, multicall(USDT, pull(VICTIM, CONTRACT, LOOT)), logs=logs))


@pytest.mark.parametrize(
    ("receiver", "data"),
    [
        (USDT, pull(VICTIM, THIEF, LOOT)),
        (USDT, permit(VICTIM, THIEF)),
        (TOKEN, call("safeTransferFrom", PAIR_AND_NUMBER, VICTIM, THIEF, 7)),
        (PERMIT2, call("transferFrom", ["address", "address", "uint160", "address"], VICTIM, THIEF, LOOT, USDT)),
    ],
    ids=range(4),
)
def test_a_plain_pull_counts_unless_its_caller_is_as_busy_as_an_exchange(receiver, data):
    assert accused(one_call(receiver, data, nonce=3)) == {THIEF: "caller"}
    assert accused(one_call(receiver, data, nonce=200_000)) == {}
    assert accused(one_call(receiver, data, nonce=3), services={THIEF}) == {}


def test_honest_uses_and_forgeries_accuse_nobody():
    scene, to_pool = Scene(), moved(USDT, VICTIM, OPERATOR, LOOT)
    relayed, fee = multicall(USDT, pull(VICTIM, OPERATOR, LOOT)), pull(VICTIM, AFFILIATE, DOLLAR)
    allowance = ["address", "address", "address", "uint96", "address", "uint96", "address", "bytes"]
    for number, (receiver, data, logs) in enumerate(
        [
            (USDT, pull(VICTIM, OPERATOR, 0), []),  # poisoning, not theft
            (CONTRACT, safe(USDT, pull(VICTIM, OPERATOR, LOOT)), []),
            (CONTRACT, bytes.fromhex("ab834bab") + multicall(TOKEN, pull(VICTIM, THIEF, 7))[4:], []),  # a marketplace
            (CONTRACT, multicall(USDT, pull(CONTRACT, OPERATOR, LOOT)), []),  # a wallet's own
            (CONTRACT, multicall(USDT, permit(BYSTANDER, CONTRACT), pull(BYSTANDER, CONTRACT, LOOT)), []),  # a router
            (CONTRACT, relayed, [to_pool, moved(WETH, OPERATOR, VICTIM, 2 * ETHER)]),
            (CONTRACT, relayed, [to_pool, moved(TOKEN, OPERATOR, VICTIM, ETHER)]),
            (CONTRACT, multicall(USDT, pull(VICTIM, OPERATOR, LOOT), fee), []),  # a gasless payment
            (CONTRACT, HIDDEN, [to_pool]),  # a vault's payout
            (
                CONTRACT,
                call("executeAllowanceTransfer", allowance, VICTIM, USDT, OPERATOR, LOOT, NOBODY, 0, THIEF, b""),
                [to_pool],
            ),
            (CONTRACT, HIDDEN, [*split(), log("ExecutionFromModuleSuccess", ["address"], [CONTRACT], 1, VICTIM)]),
            (CONTRACT, HIDDEN, split(first=address("caller 11"), percent=90)),  # a claim, less a fee
            (CONTRACT, HIDDEN, split(TOKEN, first=address("caller 12"), percent=95)),  # a claim of a taxed token
            (CONTRACT, HIDDEN, split(JUNK)),
            (CONTRACT, HIDDEN, split(percent=10)),  # a vault's payout, less a commission
            (CONTRACT, HIDDEN, split(percent=5)),
            (CONTRACT, gasless(45, 5), []),
            (CONTRACT, gasless(20, 3), []),
            (CONTRACT, gasless(4900, 100), []),
            (CONTRACT, relayed, [to_pool, moved(WETH, VICTIM, AFFILIATE, ETHER // 1000)]),  # a fee in another token
            (USDT, permit(VICTIM, CONTRACT), []),  # submitted by a new relayer
            (CONTRACT, relayed, [to_pool, *through_two_pools(OPERATOR)]),
            (CONTRACT, multicall(USDT, *SPLIT), [*split(), *through_two_pools(OPERATOR, AFFILIATE)]),
        ]
    ):
        scene.send(address(f"caller {number}"), receiver, data, logs=logs)
    assert find(scene.blocks()).steps.filter(kind=KIND).select("sign", "hash").unique().rows() == []


def test_a_pull_that_the_blocks_logs_refute_is_no_loss_and_accuses_nobody():
    scene = Scene()
    scene.send(THIEF, USDT, pull(VICTIM, OPERATOR, LOOT), failed=None)
    assert losses(scene.blocks()) == {("new_puller", OPERATOR, LOOT)}
    scene.send(BYSTANDER, WETH, pay(AFFILIATE, 5), logs=[moved(WETH, BYSTANDER, AFFILIATE, 5)], failed=None)
    scene.rows[-1]["block_number"] = scene.logs[-1]["block_number"] = 1
    assert (losses(scene.blocks()), accused(scene.blocks())) == (set(), {})


def test_a_failed_attempt_names_its_caller_only_by_a_drainers_mark():
    assert accused(one_call(USDT, pull(VICTIM, OPERATOR, LOOT), failed=True)) == {}
    assert accused(one_call(CONTRACT, multicall(USDT, *SPLIT), failed=True)) == {THIEF: "caller"}


def test_no_stranger_can_frame_a_receiver_or_a_contract():
    scene = Scene()
    scene.send(BYSTANDER, address("shop"), wei=ETHER)
    for owner in OWNERS[:3]:
        scene.send(THIEF, TOKEN, pull(owner, BYSTANDER, ETHER), after=90 * DAY)  # a worthless token
    scene.send(THIEF, USDT, pull(VICTIM, BYSTANDER, DOLLAR))  # dust
    scene.send(THIEF, USDT, pull(VICTIM, BYSTANDER, LOOT), failed=True)
    scene.send(THIEF, BYSTANDER, multicall(USDT, pull(VICTIM, BYSTANDER, LOOT), *SPLIT), gas_used=27_000)  # no code
    for facts in (scene.blocks(), scene.blocks(held=[THIEF, BYSTANDER])):
        assert accused(facts) == {THIEF: "caller"}


def test_dust_in_a_split_and_bytes_after_a_call_frame_nobody():
    scene = Scene()
    scene.send(THIEF, CONTRACT, multicall(USDT, pull(VICTIM, BYSTANDER, 2), pull(VICTIM, OPERATOR, 8)))
    scene.send(BYSTANDER, USDT, pay(OPERATOR, LOOT))
    scene.send(AFFILIATE, WETH, approve(OPERATOR) + multicall(USDT, *SPLIT))
    scene.send(AFFILIATE, TOKEN, call("transferOwnership", ["address"], NOBODY))
    assert accused(scene.blocks(held=[BYSTANDER])) == {THIEF: "caller", CONTRACT: "contract"}


def test_a_smart_account_that_pulls_is_named_and_not_its_signer():
    scene = Scene()
    scene.send(VICTIM, USDT, approve(CONTRACT))
    scene.send(
        BYSTANDER, CONTRACT, safe(USDT, pull(VICTIM, CONTRACT, LOOT)), logs=[moved(USDT, VICTIM, CONTRACT, LOOT)]
    )
    assert accused(scene.blocks()) == {CONTRACT: "caller"}


@pytest.mark.parametrize("approvers", [1, 5])
def test_many_approvals_name_a_drainer_at_its_first_pull(approvers):
    scene = Scene()
    for owner in OWNERS[:approvers]:
        scene.send(owner, USDT, approve(THIEF))
    scene.send(THIEF, USDT, pull(OWNERS[0], THIEF, LOOT), nonce=60)
    assert accused(scene.blocks()) == ({THIEF: "caller"} if approvers == 5 else {})


def many_pulls(nonce, funder=None, dust_from=None, hidden=False):
    scene = Scene()
    for owner in OWNERS:
        if funder:
            scene.send(funder, owner, wei=ETHER // 500)
        scene.send(owner, USDT, approve(CONTRACT if hidden else THIEF))
        if dust_from:
            scene.send(dust_from, owner, wei=ETHER // 500)
        receiver, data = (CONTRACT, HIDDEN) if hidden else (USDT, pull(owner, OPERATOR, LOOT))
        scene.send(THIEF, receiver, data, logs=[moved(USDT, owner, OPERATOR, LOOT)], nonce=nonce)
    return scene


@pytest.mark.parametrize(
    ("scene", "is_drainer"),
    [
        ({"nonce": 60}, True),
        ({"nonce": 60, "hidden": True}, True),
        ({"nonce": 60_000}, True),
        ({"nonce": 60, "dust_from": THIEF}, True),
        ({"nonce": 3, "funder": THIEF, "dust_from": BYSTANDER}, False),
        ({"nonce": 60, "funder": BYSTANDER}, False),
    ],
    ids=str,
)
def test_pulls_from_many_owners_name_a_drainer_unless_their_gas_was_paid_for(scene, is_drainer):
    named = {THIEF, OPERATOR, *[CONTRACT] * scene.get("hidden", False)}
    assert set(accused(many_pulls(**scene).blocks())) == (named if is_drainer else set())


@pytest.mark.parametrize("pays_gas", [False, True])
def test_an_own_history_tells_a_serial_thief_from_an_exchange(pays_gas):
    scene = Scene()
    for owner in OWNERS[:2]:
        if pays_gas:
            scene.send(THIEF, owner, wei=ETHER // 100)
        scene.send(THIEF, USDT, pull(owner, OPERATOR, LOOT), nonce=900, after=2 * DAY)
    assert accused(scene.history_of(THIEF)) == ({} if pays_gas else {THIEF: "caller", OPERATOR: "receiver"})


@pytest.mark.parametrize("held", [THIEF, CONTRACT])
def test_a_contract_that_keeps_what_it_pulls_shows_in_either_history(held):
    scene = Scene()
    for owner in (VICTIM, BYSTANDER):
        scene.send(THIEF, CONTRACT, multicall(USDT, pull(owner, CONTRACT, LOOT)))
    assert accused(scene.history_of(held)) == {THIEF: "caller", CONTRACT: "contract"}


@pytest.mark.parametrize("users", [2, 6])
def test_a_contract_that_has_repaid_its_users_is_not_accused_on_a_weak_sign(users):
    scene = Scene()
    for user in OWNERS[:users]:
        scene.send(
            user, CONTRACT, b"swap", logs=[moved(USDT, user, BYSTANDER, LOOT), moved(WETH, BYSTANDER, user, ETHER)]
        )
    scene.send(THIEF, CONTRACT, multicall(USDT, pull(VICTIM, OPERATOR, LOOT)))
    assert (CONTRACT in accused(scene.blocks())) == (users < 5)


def drained(*loot, token=USDT, approved=CONTRACT, after=timedelta(minutes=1)):
    scene = Scene()
    scene.send(BYSTANDER, token, logs=[moved(token, BYSTANDER, VICTIM, LOOT)])
    scene.send(VICTIM, address("shop"), wei=ETHER)
    if approved:
        scene.send(VICTIM, token, approve(approved))
    scene.send(THIEF, CONTRACT, HIDDEN, logs=loot, nonce=70, after=after)
    return scene


TAKEN = moved(USDT, VICTIM, OPERATOR, LOOT)
INTERNAL_EXPORT = pl.DataFrame([{"kind": "internal_transfers", "address": VICTIM, "complete": True}], FACT_COVERAGE)


def test_a_victims_history_names_the_spender_whatever_is_sent_to_clear_it():
    scene = drained(TAKEN, moved(JUNK, BYSTANDER, VICTIM, ETHER), moved(USDT, OPERATOR, VICTIM, DOLLAR))
    for thief in (OPERATOR, CONTRACT):
        scene.send(VICTIM, thief, b"please give it back")
        scene.send(thief, VICTIM, wei=ETHER // 1000, after=-timedelta(minutes=4))
        scene.now += timedelta(minutes=4)
    findings = found(KIND, scene.history_of(VICTIM))
    assert dict(findings["address", "role"].rows()) == {OPERATOR: "receiver", CONTRACT: "spender"}
    assert f"had approved {CONTRACT}" in findings.filter(address=OPERATOR)["reasons"][0]


def test_junk_from_the_spender_itself_erases_no_theft():
    scene = drained(TAKEN, moved(JUNK, OPERATOR, VICTIM, ETHER), approved=OPERATOR)
    assert losses(scene.history_of(VICTIM)) == {("drained_after_approval", OPERATOR, LOOT)}


@pytest.mark.parametrize(
    ("loot", "approved", "sign"),
    [
        ([TAKEN], PERMIT2, "drained_or_sold"),
        ([TAKEN], None, "unexplained"),
        ([TAKEN], CONDUIT, "unexplained"),
        ([TAKEN, moved(USDT, VICTIM, AFFILIATE, DOLLAR)], PERMIT2, "unexplained"),  # a relayer's fee
        ([TAKEN, moved(TOKEN, OPERATOR, VICTIM, ETHER)], CONTRACT, "unexplained"),
        ([TAKEN, moved(WETH, OPERATOR, VICTIM, ETHER)], CONTRACT, None),
        (split(JUNK), CONTRACT, None),
        ([TAKEN, *through_two_pools(OPERATOR)], CONTRACT, "unexplained"),
        ([TAKEN, moved(TOKEN, OPERATOR, VICTIM, PROCEEDS)], OPERATOR, "unexplained"),  # through a router
        ([TAKEN, moved(USDT, VICTIM, AFFILIATE, 2 * DOLLAR)], CONTRACT, "unexplained"),  # an approved relayer's fee
    ],
    ids=range(10),
)
def test_an_outflow_is_a_theft_a_trade_or_unexplained(loot, approved, sign):
    facts = drained(*loot, approved=approved, after=30 * DAY).history_of(VICTIM)
    assert losses(facts) == ({(sign, OPERATOR, LOOT)} if sign else set())
    assert bool(accused(facts)) == (sign == "drained_or_sold")


def test_a_loss_through_permit2_raises_an_alert_once_the_internal_transactions_show_no_price():
    facts = drained(TAKEN, approved=PERMIT2).history_of(VICTIM)
    facts["coverage"] = facts["coverage"].with_columns(until=facts["transactions"]["block_time"].max())
    assert (losses(facts), list(find(facts).suspects)) == ({("drained_or_sold", OPERATOR, LOOT)}, [])
    facts["fact_coverage"] = INTERNAL_EXPORT
    assert (losses(facts), list(find(facts).suspects)) == ({("drained_by_signature", OPERATOR, LOOT)}, [OPERATOR])


def test_an_outflow_past_the_export_of_transactions_says_so_and_a_list_settles_it():
    scene = drained(TAKEN, approved=None, after=40 * DAY)
    facts = scene.history_of(VICTIM)
    facts["coverage"] = facts["coverage"].with_columns(until=facts["transactions"]["block_time"].max())
    (shows,) = find(facts).steps.filter(sign="unexplained")["shows"]
    assert "outside the time that the export of transactions spans" in shows
    assert losses(facts, listed={OPERATOR}) == {("taken_by_suspect", OPERATOR, LOOT)}


def test_a_deposit_address_has_lost_nothing():
    assert losses(many_pulls(400_000, funder=THIEF).history_of(OWNERS[0]), services={OPERATOR}) == set()
    assert losses(many_pulls(400_000, funder=THIEF).history_of(OWNERS[0])) == set()


def test_a_safe_that_approved_a_drainer_is_a_victim_but_its_own_payouts_are_no_loss():
    scene = Scene()
    scene.send(BYSTANDER, USDT, logs=[moved(USDT, BYSTANDER, VICTIM, 2 * LOOT)])
    scene.send(BYSTANDER, VICTIM, safe(USDT, approve(CONTRACT)))
    scene.send(BYSTANDER, VICTIM, safe(BYSTANDER, HIDDEN), logs=[moved(USDT, VICTIM, BYSTANDER, LOOT)])
    scene.send(THIEF, CONTRACT, HIDDEN, logs=split())
    assert losses(scene.history_of(VICTIM)) == {
        ("drainer_split", OPERATOR, LOOT // 5),
        ("drainer_split", AFFILIATE, LOOT * 4 // 5),
    }


@pytest.mark.parametrize("owned", [(4, 9), (4, 9, 11)])
def test_an_export_that_only_names_the_approval_shows_nfts_leaving_at_once(owned):
    scene = Scene()
    scene.send(BYSTANDER, TOKEN, logs=[nft(BYSTANDER, VICTIM, id) for id in owned])
    scene.send(VICTIM, TOKEN, method="Set Approval For All")
    for id in (4, 9):
        scene.send(THIEF, TOKEN, logs=[nft(VICTIM, OPERATOR, id)])
    assert found(KIND, scene.history_of(VICTIM)).select("address", pl.col("transactions").list.len()).rows() == [
        (OPERATOR, 2)
    ]


@pytest.mark.parametrize(("price", "sign"), [(None, "unexplained"), (1, "drained_by_signature"), (ETHER, None)])
def test_only_internal_transactions_tell_a_sale_from_an_order_at_no_price(price, sign):
    scene = Scene()
    scene.send(VICTIM, TOKEN, approve_all(CONDUIT))
    sale = scene.send(THIEF, CONTRACT, HIDDEN, logs=[nft(VICTIM, THIEF, 4)])
    facts = scene.history_of(VICTIM)
    if price:
        paid = {
            "hash": sale,
            "block_time": scene.now,
            "from_address": CONTRACT,
            "to_address": VICTIM,
            "value_wei": price,
        }
        facts["internal_transfers"] = conform(pl.DataFrame([paid]), INTERNAL_TRANSFERS)
        facts["fact_coverage"] = INTERNAL_EXPORT
    assert losses(facts) == ({(sign, THIEF, 1)} if sign else set())


def shares(*percents, token=USDT):
    return [moved(token, VICTIM, one, LOOT * percent // 100) for one, percent in zip(OWNERS, percents, strict=False)]


@pytest.mark.parametrize(
    ("loot", "approved", "in_history", "in_blocks"),
    [
        (shares(10, 70, 20), PERMIT2, {"drainer_split"}, {"drainer_split"}),
        (shares(3, 41, 37, 19), CONTRACT, {"drained_after_approval"}, set()),
        ([TAKEN, moved(USDT, VICTIM, AFFILIATE, 1)], PERMIT2, {"drained_or_sold"}, set()),
        ([*split(), moved(JUNK, OPERATOR, VICTIM, ETHER)], CONTRACT, {"drainer_split"}, {"drainer_split"}),
        (
            [*split(), *(moved(TOKEN, pool, VICTIM, ETHER) for pool in (OPERATOR, AFFILIATE))],
            CONTRACT,
            {"unexplained"},
            set(),
        ),
        ([*split(percent=10), nft(AFFILIATE, VICTIM, 3)], CONTRACT, {"unexplained"}, set()),
        ([*split(percent=10), nft(AFFILIATE, VICTIM, 3)], CONDUIT, set(), set()),
        (split(first=USDT, percent=10), None, {"unexplained"}, set()),
        (shares(5, 95), CONTRACT, {"drainer_split"}, {"drainer_split"}),
        (shares(10, 90), None, {"unexplained"}, set()),
        ([*shares(24, 16), *through_two_pools(*OWNERS[:2])], CONTRACT, {"unexplained"}, set()),
    ],
    ids=[
        *("three", "four, unevenly", "dust aside", "junk back", "two pools", "a purchase", "a bid", "a tax"),
        *("a small cut", "a commission", "two routes"),
    ],
)
def test_shares_are_told_from_prices_fees_and_taxes(loot, approved, in_history, in_blocks):
    scene = drained(*loot, approved=approved)
    signs = [{sign for sign, *_ in losses(facts)} for facts in (scene.history_of(VICTIM), scene.blocks())]
    assert signs == [in_history, in_blocks]


def test_an_event_that_the_drainer_forges_in_its_victims_call_erases_no_theft():
    scene = drained(TAKEN)
    scene.send(VICTIM, CONTRACT, b"refund", logs=[moved(JUNK, VICTIM, BYSTANDER, ETHER)])
    assert losses(scene.history_of(VICTIM)) == {("drained_after_approval", OPERATOR, LOOT)}


@pytest.mark.parametrize(("spent", "sign"), [(ETHER // 50, "drained_or_sold"), (2 * ETHER, "unexplained")])
def test_coin_from_nowhere_shows_that_a_sale_through_permit2_may_have_been_paid(spent, sign):
    scene = drained(TAKEN, approved=PERMIT2)
    scene.send(VICTIM, BYSTANDER, wei=spent)
    assert losses(scene.history_of(VICTIM)) == {(sign, OPERATOR, LOOT)}


@pytest.mark.parametrize("owners", [1, 3])
@pytest.mark.parametrize("token", [USDT, JUNK], ids=["a call without logs", "a token of its own"])
def test_what_a_forger_can_feign_raises_no_alert_on_a_receiver(token, owners):
    scene = Scene()
    for owner in OWNERS[:owners]:
        scene.send(owner, token, approve(CONTRACT))
        asked = multicall(token, pull(owner, OPERATOR, LOOT // 5), pull(owner, AFFILIATE, LOOT * 4 // 5))
        scene.send(THIEF, CONTRACT, asked, logs=split(token, owner) if token == JUNK else [])
    suspects = {THIEF, CONTRACT} if owners == 1 else set(GANG)
    assert set(find(scene.blocks()).suspects) == suspects


@pytest.mark.parametrize(("owners", "sign"), [(1, "unexplained"), (3, "many_batches")])
def test_batches_that_owners_sign_accuse_a_receiver_that_several_of_them_share(owners, sign):
    scene, calls = Scene(), [(USDT, 0, pay(THIEF, LOOT)), (WETH, 0, pay(THIEF, ETHER))]
    for owner in OWNERS[:owners]:
        scene.send(owner, owner, call("executeBatch", ["(address,uint256,bytes)[]"], calls))
    assert losses(scene.blocks()) == {(sign, THIEF, LOOT), (sign, THIEF, ETHER)}


def test_a_new_module_that_empties_its_wallet_is_found_from_blocks_and_from_the_wallets_history():
    scene = Scene()
    scene.send(BYSTANDER, USDT, logs=[moved(USDT, BYSTANDER, VICTIM, LOOT)])
    scene.send(BYSTANDER, VICTIM, safe(VICTIM, call("enableModule", ["address"], CONTRACT)))
    assert accused(scene.blocks()) == {}
    assert accused(scene.blocks(), listed={CONTRACT}) == {CONTRACT: "controller"}
    ran = log("ExecutionFromModuleSuccess", ["address"], [CONTRACT], 1, VICTIM)
    scene.send(THIEF, CONTRACT, HIDDEN, logs=[moved(USDT, VICTIM, THIEF, LOOT), ran])
    for facts in (scene.blocks(), scene.history_of(VICTIM)):
        assert set(accused(facts)) == {CONTRACT, THIEF}
        assert losses(facts) == {("drained_after_takeover", THIEF, LOOT)}


@pytest.mark.parametrize(
    ("buys", "senders", "sells", "flagged"), [(0, 3, 3, True), (2, 3, 3, False), (0, 1, 3, False), (0, 3, 0, False)]
)
def test_selling_tokens_that_many_sent_and_none_were_bought(buys, senders, sells, flagged):
    scene = Scene()
    for number in range(3):
        token, sender = address(f"token {number}"), address(f"sender {number % senders}")
        scene.send(sender, token, logs=[moved(token, sender, THIEF, ETHER)])
        scene.send(THIEF, token if number < sells else BYSTANDER, approve(CONTRACT) if number < sells else b"")
    for number in range(buys):
        scene.send(THIEF, CONTRACT, b"swap", wei=ETHER, logs=[moved(address(f"bought {number}"), CONTRACT, THIEF, 1)])
    assert accused(scene.history_of(THIEF)) == ({THIEF: "seller"} if flagged else {})


ACQUISITIONS = {
    "bought": (CONTRACT, b"mint", ETHER // 10),
    "minted": (TOKEN, b"mint", 0),
    "wrapped to bid": (WETH, call("deposit", []), ETHER // 10),
    "allowed bids": (WETH, approve(CONDUIT), 0),
}


@pytest.mark.parametrize("acquired", [None, *ACQUISITIONS])
def test_selling_nfts_that_were_never_bought_minted_or_bid_for(acquired):
    scene = Scene()
    scene.send(BYSTANDER, THIEF, wei=ETHER)
    if acquired:
        scene.send(THIEF, *ACQUISITIONS[acquired])
    for collection in (TOKEN, address("apes")):
        scene.send(THIEF, collection, approve_all(CONDUIT), after=DAY)
    scene.send(THIEF, WETH, approve(CONDUIT))  # for the fees of accepting an offer
    assert accused(scene.history_of(THIEF)) == ({} if acquired else {THIEF: "seller"})
