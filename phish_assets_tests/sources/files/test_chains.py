"""A home holds one chain, and a transaction is in one block."""

import json

import pytest

from phish_assets.chain.chains import chain_by_id
from phish_assets.errors import PhishError
from phish_assets.sources.files import read_label_list, read_paths
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home
from phish_assets.store.imports import land_import
from phish_assets.store.landing import landed
from phish_assets_tests.helpers import DAY1
from phish_assets_tests.sources.files.events import USDT
from phish_assets_tests.sources.files.exports import HISTORY, OWNER, SHOP, as_csv, saved, txlist

BSC, BASE = chain_by_id(56), chain_by_id(8453)
FORTA = f"address,etherscan_tag,etherscan_labels\n{OWNER},Fake_Phishing1,phish-hack\n"


@pytest.mark.parametrize(
    ("name", "content", "chains"),
    [
        ("forta.csv", FORTA, [1]),
        ("labels/56/phishing_scams.csv", FORTA, [56]),
        ("2025/56/forta.csv", FORTA, [1]),
        ("bscscan/combined/forta.csv", FORTA, [56]),
        ("forta-chain-56.csv", FORTA, [56]),
        ("mine.csv", f"address,label\n{OWNER},phishing\n", [1, 56]),
        ("blacklist/address.json", json.dumps([OWNER]), [1, 56]),
    ],
)
def test_a_list_counts_only_on_its_chain(name, content, chains):
    readings = {id: read_label_list(saved(content, name), chain=chain_by_id(id)) for id in (1, 56)}
    assert [id for id, reading in readings.items() if reading.labels.height] == chains
    assert [id for id, reading in readings.items() if "none of it counts" not in str(reading.messages)] == chains


def test_the_suggested_lists_do_not_accuse_the_usdt_of_bnb_smart_chain(real_data):
    usdt, lists = "0x55d398326f99059ff775485246999027b3197955", real_data / "labels"
    assert usdt in (lists / "cryptoscamdb_urls.yaml").read_text().lower()
    labels = read_paths(lists, chain=BSC).labels
    assert labels.height > 2_000 and usdt not in labels["address"]


def test_an_unknown_chain_needs_its_coin_and_block_time():
    with pytest.raises(PhishError, match=r"Chain 100 .* Set PHISH_BLOCK_SECONDS"):
        assert LiveSettings(chain_id=100, chain_coin="xDAI").chain
    chain = LiveSettings(chain_id=100, chain_coin="xDAI", block_seconds=5).chain
    assert (chain.coin, chain.block_seconds) == ("xDAI", 5)


def imported(home, name, content):
    return land_import(home, name, DAY1, read_paths(saved(content, name), chain=home.chain).copies, {})


def history(*blocks):
    rows = zip(HISTORY, blocks, strict=False)
    return as_csv([txlist(row) | {"blockNumber": number, "timeStamp": time} for row, (number, time) in rows])


def test_another_chains_export_enters_no_home(home):
    of_base = history((20_000_000, 1_726_789_347), (20_000_500, 1_726_790_347))
    of_mainnet = history((19_000_000, 1_705_173_443), (20_000_000, 1_717_281_407))
    base_home = Home(home.root / "base", BASE)
    for target, rows, whose in [
        (home, of_base, "Base"),
        (home, history((300_000_000, 1_738_000_000)), "a faster chain"),
        (base_home, of_mainnet, "Ethereum"),
    ]:
        with pytest.raises(PhishError, match=f"those of {whose}"):
            imported(target, "export.csv", rows)
        assert not landed(target)
    imported(home, "export.csv", of_mainnet)
    imported(base_home, "export.csv", of_base)


def transfer_log(block, time, index):
    topics = ["0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"]
    topics += [f"0x{party[2:]:0>64}" for party in (OWNER, SHOP)]
    place = {"block_number": block, "block_timestamp": time, "log_index": index, "transaction_hash": HISTORY[0]["hash"]}
    return as_csv([place | {"address": USDT, "data": f"0x{5:064x}", "topics": ",".join(topics)}])


@pytest.mark.parametrize("later_block", [100, 101], ids=["at the same height", "in the next block"])
def test_a_reorg_doubles_no_transfer(home, later_block):
    dropped, kept = transfer_log(100, 1_750_000_001, 16), transfer_log(later_block, 1_750_000_013, 3)
    reading = read_paths([saved(dropped, "a.csv"), saved(kept, "b.csv")])
    assert reading.facts["token_transfers"].select("block_number", "log_index").rows() == [(later_block, 3)]
    assert any(message.startswith("a.csv: 1 of its transactions stand in a later") for message in reading.messages)

    imported(home, "a.csv", dropped)
    with pytest.raises(PhishError, match="stands in block 100 of 2025-06-15 15:06:41 and block"):
        imported(home, "b.csv", kept)
