"""Marketplace orders whose signer gets nothing. A phishing site asks for one as if it were a login."""

import polars as pl

from phish_assets.chain.words import DIGITS, as_address, as_small_number, as_uint256, word_at

# Seaport's functions by selector. Each begins with an order, or with a list of orders.
_ONE_ORDER = ("0xb3a34c4c", "0xe7acab24")  # fulfillOrder, fulfillAdvancedOrder
_MANY_ORDERS = (
    *("0xa8174404", "0x55944a42", "0xf2d12b12"),  # matchOrders, and matchAdvancedOrders before and since 1.2
    *("0xed98a574", "0x87201b41"),  # fulfillAvailableOrders, fulfillAvailableAdvancedOrders
)
_BLUR_EXECUTE = "0x9a1fc3a7"
_NOMINAL = 1000  # base units: the price of an order that must have one
_ERC20, _BLUR_WHOLE_FEE = 1, 10_000

col = pl.col


def free_sales(calls: pl.DataFrame) -> pl.DataFrame:
    """Return each `token` that an order in these calls gives away, with its `owner`, `receiver`, `amount` and
    `token_id`. `row` is the call's position, and `entry` the item's within it."""
    orders = (
        calls.lazy().with_row_index("row").filter(col("selector").is_in([*_ONE_ORDER, *_MANY_ORDERS, _BLUR_EXECUTE]))
    )
    orders = orders.select("row", "selector", "from_address", arguments=col("input").cast(pl.Binary).bin.slice(10))
    found = orders.collect(engine="in-memory")
    if found.is_empty():
        return pl.DataFrame()
    is_blur = col("selector") == _BLUR_EXECUTE
    sales = pl.concat([_seaport(found.lazy().remove(is_blur)), _blur(found.lazy().filter(is_blur))])
    whole = sales.drop_nulls(["token", "owner", "receiver", "amount"])
    return whole.with_columns(entry=pl.int_range(pl.len()).over("row"), action=pl.lit("free_sale")).collect(
        engine="in-memory"
    )


def _word(index: int | pl.Expr) -> pl.Expr:
    return word_at(col("arguments"), index)


def _follow(base: int | pl.Expr, field: int | pl.Expr = 0) -> pl.Expr:
    """Return the word to which a field of the tuple at `base` points."""
    return base + as_small_number(_word(base + field)) // 32


def _entries(array: pl.Expr) -> pl.Expr:
    """Return the positions in the array whose length stands there. A length may claim more than there is data."""
    return pl.int_ranges(as_small_number(_word(array)).clip(upper_bound=col("arguments").bin.size() // DIGITS))


def _seaport(calls: pl.LazyFrame) -> pl.LazyFrame:
    """An order offers items, and names the items that must change hands for them, each with its recipient."""
    many, first, key = col("selector").is_in(_MANY_ORDERS), _follow(0), ["row", "order"]
    listed = calls.with_columns(order=pl.when(many).then(_entries(first)).otherwise([0])).explode("order")
    placed = listed.with_columns(at=pl.when(many).then(_follow(first + 1, col("order"))).otherwise(first))
    orders = placed.with_columns(at=_follow(col("at"))).with_columns(owner=as_address(_word(col("at"))))

    def items(field: int, words: int) -> pl.LazyFrame:
        each = orders.with_columns(at=_follow(col("at"), field)).drop_nulls("at").with_columns(item=_entries(col("at")))
        at = col("at") + 1 + col("item") * words
        return each.explode("item", empty_as_null=True).with_columns(
            type=as_small_number(_word(at)),
            token=as_address(_word(at + 1)),
            id=as_uint256(_word(at + 2)),
            amount=as_uint256(_word(at + 3)),
            recipient=as_address(_word(at + 5)),
        )

    offered = items(2, 5).filter(col("type") >= _ERC20).drop("recipient")
    asked = items(3, 6).join(offered.group_by(key).agg(offered="token"), key)
    passed_on = col("offered").list.contains(col("token")) & (col("recipient") != col("owner"))
    nominal = (col("type") <= _ERC20) & (col("amount").cast(pl.Float64) <= _NOMINAL)
    asks_nothing = (as_small_number(_word(col("at"))) == 0) | passed_on | nominal
    free = asked.group_by(key).agg(
        free=asks_nothing.fill_null(False).all(), receiver=col("recipient").filter(passed_on).first()
    )
    return offered.join(free.filter("free"), key, maintain_order="left").select(
        "row",
        "token",
        "owner",
        receiver=pl.coalesce("receiver", "from_address"),
        amount="amount",
        token_id=pl.when(col("type") > _ERC20).then("id"),
    )


def _blur(calls: pl.LazyFrame) -> pl.LazyFrame:
    """A sale has no price, or its fees take nearly all of it."""
    sell, buy = col("sell"), col("buy")
    orders = calls.with_columns(sell=_follow(_follow(0, 0)), buy=_follow(_follow(0, 1)))
    fees = _follow(sell, 10)
    all_fees = (as_small_number(_word(fees)) > 0) & (as_small_number(_word(fees + 1)) >= 0.99 * _BLUR_WHOLE_FEE)
    all_fees &= _word(fees + 2) != _word(sell)  # paid to the seller, a fee is a price
    return orders.filter((as_small_number(_word(sell + 7)) <= _NOMINAL) | all_fees).select(
        "row",
        token=as_address(_word(sell + 3)),
        owner=as_address(_word(sell)),
        receiver=as_address(_word(buy)),
        amount=as_uint256(_word(sell + 5)),
        token_id=as_uint256(_word(sell + 4)),
    )
