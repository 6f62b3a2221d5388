import polars as pl
import pytest

from phish_assets.chain.calls import decode_calls
from phish_assets_tests.chain.encoding import address, call

SELLER, TAKER, THIEF, APES, WETH, MARKET = map(address, range(6))
NOBODY, NO_HASH, ETHER = "0x" + "0" * 40, bytes(32), 10**18
ITEM = "uint8,address,uint256,uint256,uint256"
PARAMETERS = f"(address,address,({ITEM})[],({ITEM},address)[],uint8,uint256,uint256,bytes32,uint256,bytes32,uint256)"
APE, COINS = (2, APES, 7, 1, 1), (1, WETH, 0, ETHER, ETHER)
BLUR_ORDER = (
    "(address,uint8,address,address,uint256,uint256,address,uint256,uint256,uint256,(uint16,address)[],uint256,bytes)"
)
BLUR_INPUT = f"({BLUR_ORDER},uint8,bytes32,bytes32,bytes,uint8,uint256)"


def order(offer, consideration):
    return (SELLER, NOBODY, offer, consideration, 0, 1, 2, NO_HASH, 3, NO_HASH, len(consideration)), b"signature"


def fulfil(*items):
    return call("fulfillOrder", [f"({PARAMETERS},bytes)", "bytes32"], order(*items), NO_HASH)


def match(*orders):
    return call("matchOrders", [f"({PARAMETERS},bytes)[]", "((uint256,uint256)[],(uint256,uint256)[])[]"], orders, [])


def blur(price, fees=()):
    sides = [
        (trader, side, MARKET, APES, 7, 1, NOBODY, price, 1, 2, fees, 3, b"")
        for trader, side in ((SELLER, 1), (TAKER, 0))
    ]
    return call("execute", [BLUR_INPUT] * 2, *((side, 27, NO_HASH, NO_HASH, b"", 0, 1) for side in sides))


def given_away(data):
    rows = pl.DataFrame([{"hash": "0x1", "from_address": TAKER, "to_address": MARKET, "input": "0x" + data.hex()}])
    sales = decode_calls(rows)["call_actions"].filter(action="free_sale")
    return sales.select("owner", "receiver", "token", "amount", "token_id").rows()


@pytest.mark.parametrize(
    ("data", "receiver"),
    [
        (fulfil([APE], []), TAKER),
        (fulfil([APE], [(0, NOBODY, 0, 1, 1, SELLER)]), TAKER),
        (match(order([APE], [(0, NOBODY, 0, ETHER, ETHER, SELLER)]), order([APE], [(*APE, THIEF)])), THIEF),
        (blur(0), TAKER),
        (blur(ETHER, [(10_000, THIEF)]), TAKER),
    ],
)
def test_an_order_at_no_price_gives_its_nft_away(data, receiver):
    assert given_away(data) == [(SELLER, receiver, APES, "1", "7")]


def test_an_order_can_give_tokens_away_too():
    assert given_away(fulfil([COINS], [(*COINS, THIEF)])) == [(SELLER, THIEF, WETH, str(ETHER), None)]


@pytest.mark.parametrize(
    "data",
    [
        fulfil([APE], [(0, NOBODY, 0, ETHER, ETHER, SELLER)]),
        fulfil([APE], [(0, NOBODY, 0, ETHER, ETHER, THIEF)]),  # paid out to another address
        fulfil([COINS], [(*APE, SELLER), (1, WETH, 0, 10**16, 10**16, MARKET)]),  # a bid, with its fee
        fulfil([APE], [(*APE, THIEF), (0, NOBODY, 0, ETHER, ETHER, SELLER)]),  # a private sale
        blur(ETHER, [(50, MARKET)]),
        blur(ETHER, [(10_000, SELLER)]),
    ],
)
def test_an_order_with_a_price_is_no_gift_wherever_its_data_is_cut(data):
    for length in range(4, len(data) + 1, 96):
        assert given_away(data[:length]) == []
    assert given_away(data) == []
