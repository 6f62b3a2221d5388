from datetime import datetime, timedelta

import polars as pl
import pytest

from phish_assets.chain.calls import decode_calls
from phish_assets.chain.chains import chain_by_id
from phish_assets.chain.facts import COVERAGE, TRANSACTIONS, ZERO_ADDRESS, conform
from phish_assets.chain.token_facts import TOKEN_TRANSFERS, TOKENS, Facts
from phish_assets.engine.answers import find
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.detectors.scenes import Scene, found, moved

USDT, ETH = "0xdac17f958d2ee523a2206206994597c13d831ec7", None
VICTIM, REAL, FAKE_TOKEN, SMALL_TOKEN, STRANGER = map(address, range(5))
START, DAY = datetime.fromisoformat("2024-05-01"), 1440
THOUSAND = 1000 * 10**6


def like(real, leading=3, trailing=5):
    """An address that shares exactly so many digits with another."""
    differing = "".join(f"{int(digit, 16) ^ 5:x}" for digit in real[2 + leading : 42 - trailing])
    return real[: 2 + leading] + differing + real[42 - trailing :]


FAKE = like(REAL)
PAYMENT = (0, VICTIM, REAL, USDT, THOUSAND)


def facts_of(*moves, held=()):
    """Facts of moves (minute, from, to, asset, amount and, where it is known, the transaction's sender)."""
    transactions, transfers = [], []
    for number, (minute, payer, payee, asset, amount, *sender) in enumerate(moves):
        row = {"hash": f"0x{number:064x}", "block_number": minute * 5, "block_time": START + timedelta(minutes=minute)}
        parties = row | {"from_address": payer, "to_address": payee}
        if asset is ETH:
            transactions.append(parties | {"value_wei": str(amount), "kind": "transfer"})
            continue
        transfers.append(parties | {"token": asset, "amount": str(amount)})
        transactions += [
            row | {"from_address": one, "to_address": asset, "value_wei": "0", "kind": "call"} for one in sender
        ]
    return Facts(
        transactions=conform(pl.DataFrame(transactions), TRANSACTIONS),
        token_transfers=conform(pl.DataFrame(transfers), TOKEN_TRANSFERS),
        coverage=conform(pl.DataFrame([{"address": one, "complete": True} for one in held]), COVERAGE),
    )


def detect(facts, **standings):
    return found("address_poisoning", facts, **standings)


def accused(*moves, held=(), **standings):
    return dict(detect(facts_of(*moves, held=held), **standings).select("address", "urgent").rows())


@pytest.mark.parametrize(
    ("real", "bait", "said"),
    [
        (PAYMENT, (5, VICTIM, FAKE, USDT, 0), "a transfer of nothing"),
        (PAYMENT, (5, FAKE, VICTIM, FAKE_TOKEN, 777, FAKE), "a token of no known worth"),
        ((0, REAL, VICTIM, USDT, THOUSAND), (5, FAKE, VICTIM, ETH, 0), "a transfer of nothing"),
        ((0, REAL, VICTIM, USDT, THOUSAND), (5, FAKE, VICTIM, USDT, 2 * 10**6), "a payment of dust"),
        ((0, VICTIM, REAL, ETH, 10**18), (5, VICTIM, FAKE, FAKE_TOKEN, 10**21, STRANGER), "a counterfeit token"),
        ((0, VICTIM, REAL, SMALL_TOKEN, THOUSAND), (5, FAKE, VICTIM, ETH, 10**9), "a payment of dust"),
        ((0, VICTIM, REAL, SMALL_TOKEN, THOUSAND), (5, VICTIM, FAKE, FAKE_TOKEN, 10**21), "a counterfeit token"),
    ],
)
def test_every_bait_is_found_and_only_the_lookalike_is_accused(real, bait, said):
    (finding,) = detect(facts_of(real, bait)).to_dicts()
    assert (finding["address"], finding["victims"], finding["urgent"]) == (FAKE, [VICTIM], False)
    assert finding["transactions"] == [f"0x{1:064x}"]
    assert f"imitates {REAL} (the first 3 and last 5 characters match), and was planted by {said}" in finding["reasons"]


def test_a_payment_to_a_planted_lookalike_is_an_urgent_loss():
    facts = facts_of(PAYMENT, (5, VICTIM, FAKE, USDT, 0), (9 * DAY, VICTIM, FAKE, USDT, 25 * THOUSAND))
    (finding,) = detect(facts).to_dicts()
    assert finding["urgent"]
    assert f"was paid 25,000 USDT that seems meant for {REAL}" in finding["reasons"]
    assert [(step["asset"], step["amount"]) for step in finding["evidence"]] == [
        (USDT, None),
        (USDT, str(25 * THOUSAND)),
    ]


def test_more_counterfeits_are_no_loss():
    forged = [(minute, VICTIM, FAKE, FAKE_TOKEN, THOUSAND) for minute in (5, 6)]
    assert accused(PAYMENT, *forged) == {FAKE: False}


@pytest.mark.parametrize("held", [(), (VICTIM,)])
@pytest.mark.parametrize("token", [USDT, SMALL_TOKEN])
def test_the_real_counterparty_is_not_accused_whatever_follows(held, token):
    story = [
        (0, VICTIM, REAL, token, THOUSAND),
        (5, VICTIM, FAKE, FAKE_TOKEN, THOUSAND),
        (2 * DAY, VICTIM, FAKE, token, THOUSAND),
    ]
    after = [
        (REAL, VICTIM, USDT, 5),
        (VICTIM, REAL, token, THOUSAND),
        (VICTIM, REAL, USDT, 0),
        (REAL, VICTIM, SMALL_TOKEN, 9),
    ]
    assert accused(*story, *((3 * DAY + n, *move) for n, move in enumerate(after)), held=held) == {FAKE: True}


def test_a_bait_before_the_first_real_payment_accuses_nobody():
    assert accused((-5, FAKE, VICTIM, ETH, 1), PAYMENT, held=[VICTIM]) == {}
    assert accused((-9, FAKE, VICTIM, ETH, 1), (-5, VICTIM, FAKE, USDT, THOUSAND), PAYMENT, held=[VICTIM]) == {}


def test_a_loss_whose_bait_the_export_hides_is_found_in_a_whole_history_only():
    story = [PAYMENT, (DAY, VICTIM, FAKE, USDT, THOUSAND), (DAY + 9, VICTIM, REAL, USDT, THOUSAND)]
    assert accused(*story, held=[VICTIM]) == {FAKE: True}
    assert accused(*story) == {}


@pytest.mark.parametrize("held", [(), (VICTIM,)])
@pytest.mark.parametrize(
    "bait", [(ETH, 5 * 10**15), (ETH, 10**18), (USDT, 50 * THOUSAND), (SMALL_TOKEN, 10**24)], ids=str
)
def test_a_bait_may_be_of_any_size(bait, held):
    story = [PAYMENT, (5, FAKE, VICTIM, *bait)]
    assert accused(*story, held=held) == {FAKE: False}
    assert accused(*story, (DAY, VICTIM, FAKE, ETH, 5 * 10**18), held=held) == {FAKE: True}


def test_a_loss_without_a_bait_is_found_in_an_export_that_may_not_reach_back():
    facts = facts_of(
        (0, VICTIM, REAL, SMALL_TOKEN, 7, VICTIM), (DAY, VICTIM, FAKE, SMALL_TOKEN, 9, VICTIM), held=[VICTIM]
    )
    facts["coverage"] = facts["coverage"].with_columns(since=START)
    assert detect(facts).select("address", "signs").rows() == [(FAKE, ["lookalike_paid_unbaited"])]


def test_a_loss_in_a_token_of_unknown_decimals_is_told_in_whole_tokens():
    story = [(0, VICTIM, REAL, SMALL_TOKEN, 10), (5, VICTIM, FAKE, SMALL_TOKEN, 0), (9, VICTIM, FAKE, SMALL_TOKEN, 40)]
    facts = facts_of(*story, held=[VICTIM])
    facts["token_transfers"] = facts["token_transfers"].with_columns(whole_units="amount", amount=pl.lit(None, str))
    assert [step["amount"] for step in detect(facts)["evidence"].item()] == [None, "40.0"]


def test_a_bait_may_be_an_nft():
    facts = facts_of(PAYMENT, (5, FAKE, VICTIM, FAKE_TOKEN, 1))
    is_bait = pl.col("token") == FAKE_TOKEN
    facts["token_transfers"] = facts["token_transfers"].with_columns(standard=pl.when(is_bait).then(pl.lit("erc721")))
    assert detect(facts)["address"].to_list() == [FAKE]


def test_neither_a_memo_nor_junk_in_return_makes_a_lost_payment_a_trade():
    scene = Scene()
    scene.send(VICTIM, REAL, wei=10**18)
    scene.send(VICTIM, FAKE, b"invoice 7", 10**18, logs=[moved(FAKE_TOKEN, FAKE, VICTIM, 1)])
    assert detect(scene.history_of(VICTIM)).select("address", "urgent").rows() == [(FAKE, True)]


def test_a_smart_account_pays_in_a_little_known_token():
    scene, run = Scene(), call("execute", [])
    scene.send(STRANGER, VICTIM, run, logs=[moved(SMALL_TOKEN, VICTIM, REAL, 40)])
    scene.send(FAKE, VICTIM, wei=10**9)
    scene.send(STRANGER, VICTIM, run, logs=[moved(SMALL_TOKEN, VICTIM, FAKE, 35)])
    for facts in (scene.blocks(), scene.history_of(VICTIM)):
        assert detect(facts).select("address", "urgent").rows() == [(FAKE, True)]


@pytest.mark.parametrize("held", [(), (VICTIM,)])
@pytest.mark.parametrize(
    "gift", [(ETH, 10**16), (ETH, 10**17), (USDT, 50 * 10**6), (FAKE_TOKEN, 10**24, FAKE)], ids=str
)
def test_a_gift_from_a_lookalike_frames_no_shop(gift, held):
    facts = facts_of(
        (0, FAKE, VICTIM, *gift), (5, REAL, VICTIM, ETH, 10**15), (9, VICTIM, REAL, ETH, 2 * 10**18), held=held
    )
    judgement = find(facts)
    assert judgement.findings.is_empty()
    assert judgement.steps.select("sign", "amount").rows() == [("lookalike_unclear", str(2 * 10**18))]


def test_dust_that_is_sent_back_clears_no_lookalike():
    story = [(0, REAL, VICTIM, USDT, THOUSAND), (5, FAKE, VICTIM, USDT, 10**6), (9, VICTIM, FAKE, USDT, 10**6)]
    assert accused(*story) == {FAKE: False}


def test_a_small_payer_is_imitated_by_one_who_sends_nothing():
    assert accused((0, REAL, VICTIM, ETH, 10**16), (5, FAKE, VICTIM, ETH, 0)) == {FAKE: False}


@pytest.mark.parametrize("with_transactions", [True, False])
def test_deposits_into_two_vanity_vaults_are_no_poisoning(with_transactions):
    scene = Scene()
    for vault in (REAL, FAKE):
        logs = [moved(USDT, VICTIM, vault, THOUSAND), moved(vault, ZERO_ADDRESS, VICTIM, 990)]
        scene.send(VICTIM, vault, call("deposit", ["uint256"], THOUSAND), logs=logs)
    scene.send(VICTIM, FAKE, call("deposit", []), wei=10**18)
    facts = scene.history_of(VICTIM)
    if not with_transactions:
        del facts["transactions"], facts["calls"]
    assert detect(facts).is_empty()


@pytest.mark.parametrize("until", [START, START + timedelta(days=1)])
def test_forged_events_in_a_wallets_name_frame_nobody_where_its_transactions_are_held(until):
    forged = [(1, VICTIM, FAKE, FAKE_TOKEN, 5), (2, VICTIM, REAL, USDT, 0), (3, VICTIM, REAL, FAKE_TOKEN, 5)]
    facts = facts_of((0, VICTIM, STRANGER, ETH, 10**18), *forged, held=[VICTIM])
    facts["coverage"] = facts["coverage"].with_columns(until=until)
    assert detect(facts).is_empty()


def test_whoever_acts_a_victim_in_blocks_frames_no_busy_address_and_makes_nothing_urgent_with_dust():
    framing = [(0, STRANGER, FAKE, USDT, THOUSAND), (5, STRANGER, REAL, USDT, 0), (9, STRANGER, REAL, USDT, 10**6)]
    customers = [(-n, address(n), REAL, USDT, THOUSAND) for n in (10, 20, 30)]
    assert accused(*framing, *customers) == {}
    assert accused(*framing) == {REAL: False}


def test_the_window_holds_only_where_the_history_is_not_held():
    assert accused(PAYMENT, (2 * DAY, FAKE, VICTIM, ETH, 1)) == {FAKE: False}
    assert accused(PAYMENT, (2 * DAY + 1, FAKE, VICTIM, ETH, 1)) == {}
    assert accused(PAYMENT, (400 * DAY, FAKE, VICTIM, ETH, 1), held=[VICTIM]) == {FAKE: False}


def test_a_likeness_that_chance_explains_among_many_counterparties_is_no_finding():
    weak, strong = like(REAL, 2, 3), like(REAL, 2, 7)
    baits = [(50, weak, VICTIM, ETH, 1), (50, strong, VICTIM, ETH, 1)]
    others = [(1 + n % 40, VICTIM, address(f"payee {n}"), USDT, THOUSAND) for n in range(200)]
    forged = [(minute, payer, payee, FAKE_TOKEN, amount) for minute, payer, payee, _, amount in others]
    assert set(accused(PAYMENT, *baits)) == set(accused(PAYMENT, *forged, *baits)) == {weak, strong}
    assert set(accused(PAYMENT, *others, *baits)) == {strong}


@pytest.mark.parametrize(
    ("real", "other"),
    [
        ("0x0000000000" + REAL[12:-3] + "abc", "0x0000000000" + STRANGER[12:-3] + "abc"),
        ("0x" + REAL[2:-8] + "8" * 8, "0x" + STRANGER[2:-8] + "8" * 8),
        (REAL, REAL[:6] + like(REAL, 0, 0)[6] + REAL[7:]),
    ],
    ids=["leading zeros", "a run", "a slip of the hand"],
)
def test_vanity_addresses_and_typos_are_no_lookalikes(real, other):
    assert accused((0, VICTIM, real, USDT, THOUSAND), (5, other, VICTIM, ETH, 1)) == {}


def test_forged_events_alone_accuse_nobody_where_their_sender_is_known():
    assert accused((0, VICTIM, FAKE, FAKE_TOKEN, THOUSAND, STRANGER), (5, VICTIM, REAL, USDT, 0, STRANGER)) == {}


def test_a_flood_of_forged_lookalikes_hides_neither_the_real_payment_nor_the_plant():
    flood = [(1, VICTIM, f"0x{n:06x}{like(REAL, 0, 3)[8:]}", FAKE_TOKEN, 1) for n in range(600)]
    assert accused(PAYMENT, *flood, (5, FAKE, VICTIM, ETH, 1)) == {FAKE: False}


def test_what_the_account_signed_itself_is_no_bait():
    assert accused(PAYMENT, (5, VICTIM, FAKE, USDT, 0, VICTIM), (6, VICTIM, like(REAL, 4, 4), ETH, 0)) == {}


def test_a_service_or_an_account_in_real_use_cannot_be_framed_in_reverse():
    framing = [(0, STRANGER, FAKE, USDT, THOUSAND), (5, STRANGER, REAL, USDT, 0)]
    in_use = [(-n, REAL, address(n), ETH, 10**18) for n in (10, 20, 30)]
    assert accused(*framing, *in_use, held=[REAL]) == accused(*framing, services=[REAL]) == {}


def test_a_symbol_that_poses_tells_a_counterfeit():
    facts = facts_of(PAYMENT, (5, VICTIM, FAKE, FAKE_TOKEN, 123))
    facts["tokens"] = conform(pl.DataFrame({"token": [FAKE_TOKEN], "symbol": ["USD\u0422"]}), TOKENS)
    assert "a counterfeit token" in detect(facts)["reasons"].item()


def test_call_data_stands_in_for_logs_and_a_strangers_unconfirmed_pull_is_no_loss():
    asked = [
        (VICTIM, call("transfer", ["address", "uint256"], REAL, THOUSAND)),
        (STRANGER, call("transferFrom", ["address", "address", "uint256"], VICTIM, FAKE, 0)),
        (STRANGER, call("transferFrom", ["address", "address", "uint256"], VICTIM, FAKE, THOUSAND)),
    ]
    rows = [
        {
            "hash": f"0x{n}",
            "block_time": START + timedelta(minutes=n),
            "from_address": sender,
            "to_address": USDT,
            "input": "0x" + data.hex(),
        }
        for n, (sender, data) in enumerate(asked)
    ]
    assert detect(decode_calls(pl.DataFrame(rows))).select("address", "urgent").rows() == [(FAKE, False)]


def test_another_chain_has_its_own_coin_and_sizes():
    story = [(0, VICTIM, REAL, ETH, 500 * 10**18), (5, FAKE, VICTIM, ETH, 10**18), (9, VICTIM, FAKE, ETH, 500 * 10**18)]
    assert "was paid 500 POL" in detect(facts_of(*story), chain=chain_by_id(137))["reasons"].item()
    assert "a payment of dust" in detect(facts_of(*story), chain=chain_by_id(137))["reasons"].item()
    assert "dust" not in detect(facts_of(*story))["reasons"].item()


def test_one_real_victims_history(real_data):
    rows = pl.read_csv(real_data / "poisoning" / "one_victim.csv", infer_schema=False).select(
        pl.all().str.to_lowercase()
    )
    moves = [
        (
            int(row["block_number"]) // 5 - 3_000_000,
            row["topics_from_addr"],
            row["topics_to_addr"],
            row["addr"],
            int(float(row["value"])),
        )
        for row in rows.to_dicts()
    ]
    flagged = set(accused(*moves, held=[rows["topics_from_addr"][0]]))
    real = set(rows.filter(intended_transfer="true")["topics_to_addr"])
    planted = rows.filter(pl.col("intended_addr").is_in(list(real)), intended_transfer="false")
    assert set(planted["topics_to_addr"]) <= flagged
    assert planted["topics_to_addr"].n_unique() > 70
    assert not flagged & real


def test_real_lookalikes_planted_in_real_histories(real_data):
    from random import Random

    from benchmarks.poisoning import planted, token_histories

    pairs = pl.read_csv(real_data / "poisoning" / "planted_pairs.csv", infer_schema=False).select(
        "lookalike", "imitated"
    )
    facts, baits = planted(token_histories(real_data), pairs.rows(), Random(2027))
    flagged = set(detect(facts)["address"])
    assert len(flagged & baits.keys()) >= 0.97 * len(baits)
    assert len(flagged - baits.keys()) <= 1
