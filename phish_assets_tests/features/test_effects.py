"""Datasets over effects: what counts as a payment."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from phish_assets.chain.chains import MAINNET
from phish_assets.chain.facts import COVERAGE, ZERO_ADDRESS, conform
from phish_assets.chain.token_facts import TOKEN_TRANSFERS, Facts
from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.payments import payments
from phish_assets.graphs.centred import TRANSACTION_FEATURES, centred_graphs
from phish_assets.graphs.multidigraph import effect_multidigraph
from phish_assets.models.centred import CentredClassifier
from phish_assets.store.dataset import Dataset
from phish_assets.store.histories import dataset_of, read_dataset
from phish_assets.store.landing import land
from phish_assets.store.load import load
from phish_assets.store.snapshots import take_snapshot
from phish_assets_tests.helpers import DAY1, DAY2, EPOCH, address, transactions, tx

USDT = "0xdac17f958d2ee523a2206206994597c13d831ec7"
NFT = address(77)


def facts_of(accounts, rows, transfers):
    spans = pl.DataFrame({"address": [*map(address, accounts)], "until": EPOCH + timedelta(999), "complete": True})
    moved = pl.DataFrame(transfers, TOKEN_TRANSFERS).with_columns(amount_exact=True, occurrence=pl.lit(1, pl.Int32))
    return Facts(coverage=conform(spans, COVERAGE), transactions=transactions(rows), token_transfers=moved)


def dataset(facts):
    return dataset_of(facts, facts["coverage"]["address"], MAINNET)


def moved(sender, receiver, dollars, second, hash, **fields):
    parties = {"from_address": address(sender), "to_address": address(receiver), "token": USDT, "standard": "erc20"}
    when = {"hash": f"0x{hash:064x}", "block_time": EPOCH + timedelta(seconds=second)}
    return parties | when | {"amount": str(round(dollars * 10**6))} | fields


def minted(buyer, second, hash):
    nft = {"token": NFT, "standard": "erc721", "amount": "1", "token_id": str(hash), "from_address": ZERO_ADDRESS}
    return moved(0, buyer, 0, second, hash, **nft)


def test_a_token_payment_has_its_worth_and_its_digits_but_dust_and_purchases_are_none():
    swap = tx(1, 50, 0, 30)
    transfers = [
        moved(2, 1, 5_000, 0, 11),
        moved(3, 1, 1_234.5, 10, 12),
        moved(4, 1, 24, 20, 13),
        moved(50, 1, 900, 30, 1),
    ]
    paid = payments(dataset(facts_of([1], [swap], transfers)))
    assert paid.select("value", "digits", "asset").rows() == [(2.0, 1, USDT), (pytest.approx(0.4938), 5, USDT)]


def test_a_payment_that_bought_something_is_a_sale():
    rows = [tx(buyer, 77, 0.08, buyer) for buyer in (2, 3, 4)]
    data = dataset(facts_of([77], rows, [minted(2, 2, hash=1), minted(3, 3, hash=2), minted(9, 4, hash=3)]))
    assert behaviour_features(data).select("receipts", "buyers").row(0) == (1, 2)


def test_the_network_has_each_move_once_with_its_kind_worth_and_age():
    transfers = [moved(2, 1, 5_000, 60, 11), moved(2, 1, 0, 90, 12, token=NFT, standard="erc721", amount="1")]
    network = effect_multidigraph(dataset(facts_of([1, 2], [tx(3, 1, 1.5, 0)], transfers)))
    assert network.edges.rows() == [(2, 0, 1.5, 0, "coin"), (1, 0, 2.0, 60, "token"), (1, 0, None, 90, "nft")]


def test_the_store_builds_the_same_effects_as_files_also_when_a_mint_arrives_later(home):
    facts = facts_of([1, 77], [tx(2, 77, 0.08, 2), tx(3, 1, 1, 5)], [minted(2, 2, hash=1), moved(4, 1, 500, 9, 11)])
    land(home, "export", DAY1, {kind: facts[kind] for kind in ("coverage", "transactions")})
    load(home, DAY1)
    assert take_snapshot(home, DAY1).dataset().effects.is_empty()
    land(home, "logs", DAY2, {"token_transfers": facts["token_transfers"]})
    load(home, DAY2)
    expected = dataset(facts).effects
    assert expected["kind"].to_list() == ["token", "sale"]
    assert take_snapshot(home, DAY2).dataset().effects.equals(expected)
    assert read_dataset(home, DAY2, [address(77)]).effects.drop("owner").equals(expected[1:].drop("owner"))


def nft(sender, receiver, second, hash, collection=NFT):
    return moved(sender, receiver, 0, second, hash, token=collection, standard="erc721", amount="1", token_id="1")


def test_the_centred_graph_has_typed_nodes_but_none_for_a_planted_nft_or_a_masked_kind():
    rows = [tx(1, 77, 0, 7200), tx(3, 1, 1.5, 0)]
    transfers = [moved(2, 1, 5_000, 60, 11), nft(3, 1, 3600, 12), nft(1, 4, 7200, 1), nft(5, 1, 99, 13, address(78))]
    data = dataset(facts_of([1], rows, transfers))
    graph = centred_graphs(data)
    nodes = pl.DataFrame(graph.transaction_features, TRANSACTION_FEATURES)
    assert nodes["inward", "token", "nft"].rows() == [(1, 0, 0), (1, 1, 0), (1, 0, 1), (0, 0, 1)]
    assert nodes["age"].exp().to_list() == pytest.approx([1, 1 + 1 / 60, 2, 3])
    assert graph.paths.tolist() == [[1, 0], [2, 0], [1, 0], [0, 3]]
    assert centred_graphs(data, ("nft",)).paths.tolist() == [[1, 0], [2, 0]]


def test_the_network_learns_from_nfts_and_ignores_a_kind_that_it_never_saw():
    accounts = range(1, 81)
    swept = [tx(account, 77, 0, 900) for account in accounts]
    paid = [tx(100 + payer, account, 1, payer) for account in accounts for payer in range(5)]
    stolen = [
        transfer
        for account in accounts[::2]
        for transfer in (nft(200, account, 800, 9000 + account), nft(account, 300, 900, account))
    ]
    held = dataset(facts_of(accounts, swept + paid, stolen))
    labelled = held.accounts.with_columns(label=pl.Series(["phishing", "normal"] * 40), source=pl.lit("crawl"))
    data, blind = Dataset(labelled, held.histories, held.effects), Dataset(labelled, held.histories)
    train, test = np.arange(60), np.arange(60, 80)

    scores = CentredClassifier(epochs=40).fit(data, train).predict(data, test)
    assert scores[::2].min() > 0.5 > scores[1::2].max()
    unaware = CentredClassifier().fit(blind, train)
    assert unaware.predict(data, test).tolist() == unaware.predict(blind, test).tolist()
