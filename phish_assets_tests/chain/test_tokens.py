import polars as pl
import pytest

from phish_assets.chain.chains import MAINNET, chain_by_id
from phish_assets.chain.tokens import (
    imitated_symbol,
    major_tokens,
    show_amount,
    show_symbol,
    usd_value,
    whole_units,
)

USDT, OTHER = "0xdac17f958d2ee523a2206206994597c13d831ec7", "0x" + "ab" * 20


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ((1_200_500_000, USDT, MAINNET, "FAKE", 2), "1,200.5 USDT"),
        (("999999999999999999", None, MAINNET), "0.9999 ETH"),
        ((1234567, None, chain_by_id(56)), "0.000000000001234 BNB"),
        ((0, USDT, MAINNET), "0 USDT"),
        ((2**256 - 1, USDT, MAINNET), "an unlimited amount of USDT"),
        ((1000, USDT, chain_by_id(8453)), f"1,000 base units of token {USDT}"),
        ((1000, OTHER, MAINNET, "USD\u0422", 2), f'10 of token {OTHER} ("USD<U+0422>")'),
        ((1000, OTHER, MAINNET, None, 10**9), f"1,000 base units of token {OTHER}"),
    ],
)
def test_amounts_are_shown_in_whole_units_and_no_token_can_pose(arguments, shown):
    assert show_amount(*arguments) == shown


def test_whole_units_are_exact():
    assert [whole_units(1200, 0), whole_units(1200, 2), whole_units(10**30 + 1, 18)] == [
        "1200",
        "12",
        "1000000000000.000000000000000001",
    ]


def test_hostile_symbols_are_made_visible_and_short():
    assert show_symbol("B\u180eN\u202e\n<") == "B<U+180E>N<U+202E><U+000A><U+003C>"
    assert show_symbol("x" * 5000) == "x" * 24 + "..."


def test_a_symbol_that_reads_as_a_major_one_on_another_contract_imitates_it():
    symbols = ["USD\u0422", "U\u200dSDT ", "usdt", "\u0415\u0422\u041d", "aUSDT", None]
    assert [imitated_symbol(OTHER, symbol, MAINNET) for symbol in symbols] == [
        "USDT",
        "USDT",
        "USDT",
        "ETH",
        None,
        None,
    ]
    assert imitated_symbol(USDT, "USDT", MAINNET) is None


def test_sizes_are_known_for_the_coin_and_major_tokens_only():
    rows = pl.DataFrame({"asset": [USDT, None, OTHER], "amount": ["250000000", str(4 * 10**16), "5"]})
    sizes = rows.select(usd_value(pl.col("asset"), pl.col("amount"), MAINNET) / 100).to_series()
    assert sizes.to_list() == [pytest.approx(2.5), pytest.approx(1), None]


def test_major_tokens_agree_with_what_etherscan_says_of_them(real_data):
    rows = pl.scan_parquet(real_data / "crawl-2022-extras" / "token_transfers.parquet")
    seen = rows.select("contractAddress", "tokenSymbol", "tokenDecimal").unique().collect().rows()
    ours = {(token, asset.symbol, asset.decimals) for token, asset in major_tokens(MAINNET).items()}
    theirs = {row for row in seen if row[0] in major_tokens(MAINNET)}
    assert len(theirs) > 15
    assert theirs <= ours
