import polars as pl
import pytest

from phish_assets.chain.calls import decode_calls
from phish_assets_tests.chain.encoding import address, call

SELLER, TAKER, THIEF, APES, WETH, MARKET = map(address, range(6))
NOBODY, NO_HASH, ETHER = "0x" + "0" * 40, bytes(32), 10**18
U = "uint256"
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


def basic(price, fees=(), name="fulfillBasicOrder", route=0):
    fields = f"address,{U},{U},address,address,address,{U},{U},uint8,{U},{U},bytes32,{U},bytes32,bytes32,{U}"
    terms = (NOBODY, 0, price, SELLER, NOBODY, APES, 7, 1, 4 * route, 1, 2, NO_HASH, 3, NO_HASH, NO_HASH, len(fees))
    return call(name, [f"({fields},({U},address)[],bytes)"], (*terms, fees, b"signature"))


def blur_2(price, name, fee=0):
    terms, exchange = (
        f"(address,address,bytes32,{U},{U},uint8,(address,uint16),{U})",
        f"({U},bytes32[],({U},{U},{U},{U}),({U},{U}))",
    )
    listing, taken = (SELLER, APES, NO_HASH, 1, 2, 0, (THIEF, fee), 3), (0, [], (0, 7, 1, price), (7, 1))
    if "Single" not in name:
        terms, exchange, listing, taken = f"{terms}[]", f"{exchange}[]", [listing], [taken]
    inputs, pool = (listing, taken, (NOBODY, 0), b"signature", TAKER), "Pool" in name
    return call(
        name, [f"({terms},{exchange},(address,uint16),bytes,address)", "bytes", *[U] * pool], inputs, b"", *[0] * pool
    )


def blur(price, fees=(), bulk=False):
    sides = [
        (trader, side, MARKET, APES, 7, 1, NOBODY, price, 1, 2, fees, 3, b"")
        for trader, side in ((SELLER, 1), (TAKER, 0))
    ]
    inputs = [(side, 27, NO_HASH, NO_HASH, b"", 0, 1) for side in sides]
    if bulk:
        return call("bulkExecute", [f"({BLUR_INPUT},{BLUR_INPUT})[]"], [inputs])
    return call("execute", [BLUR_INPUT] * 2, *inputs)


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
        (fulfil([APE], [(0, NOBODY, 0, ETHER, ETHER, TAKER)]), TAKER),  # the price goes back to who pays it
        (basic(1), TAKER),
        (basic(1, [(ETHER, THIEF)], "fulfillBasicOrder_efficient_6GL6yc"), TAKER),
        *((blur_2(1, name), TAKER) for name in ("takeAsk", "takeAskSingle", "takeAskPool", "takeAskSinglePool")),
        (blur_2(ETHER, "takeAskSingle", fee=9_999), TAKER),
        (blur(0, bulk=True), TAKER),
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
        basic(ETHER, [(ETHER // 40, MARKET)]),
        basic(1, route=4),  # a bid for one NFT
        blur_2(ETHER, "takeAsk", fee=50),
        blur(ETHER, [(50, MARKET)]),
        blur(ETHER, [(10_000, SELLER)]),
    ],
)
def test_an_order_with_a_price_is_no_gift_wherever_its_data_is_cut(data):
    for length in range(4, len(data) + 1, 160):
        assert given_away(data[:length]) == []
    assert given_away(data) == []
