"""Marketplace orders whose signer gets next to nothing. A phishing site asks for one as if it were a login."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from phish_assets.chain.arguments import Action, Words
from phish_assets.chain.tokens import NOMINAL_UNITS, WRAPPED_COINS

_NOMINAL_WEI = 10**10  # the price of an order that must have one
_LEAST_SHARE = 0.01  # of a price, for its seller
_COIN, _ERC20 = 0, 1  # Seaport's types of item; the higher ones are NFTs
_BASIC_ORDER_WORDS, _FIRST_BID_ROUTE = 18, 4
_BLUR_WHOLE_FEE = 10_000


class _Item(NamedTuple):
    type: int
    token: str
    id: int
    amount: int
    recipient: str | None = None


def _item(words: Words, recipient: str | None = None) -> _Item:
    return _Item(words.number(0), words.address(1), words.number(2), words.number(3), recipient)


def _given_away(signer: str, taker: str, offered: list[_Item], asked: list[_Item]) -> Iterator[Action]:
    """Yield what an order offers, if it asks for nothing but to pass that on, or for a price that is none."""
    tokens = {item.token for item in offered}
    passed_on = [item for item in asked if item.token in tokens and item.recipient != signer]
    price = [item for item in asked if item.token not in tokens or item.recipient == signer]
    if any(item.type > _ERC20 for item in price):
        return
    paid = sum(item.amount for item in price if item.recipient != taker or taker == signer)
    in_wei = all(item.type == _COIN or item.token in WRAPPED_COINS.values() for item in price)
    # A signer who is not paid at all may have named another wallet of its own.
    own_share = sum(item.amount for item in price if item.recipient == signer)
    if paid <= (_NOMINAL_WEI if in_wei else NOMINAL_UNITS) or 0 < own_share <= _LEAST_SHARE * paid:
        receiver = passed_on[0].recipient if passed_on else taker
        for item in offered:
            yield Action(
                "free_sale", receiver, item.amount, signer, item.token, item.id if item.type > _ERC20 else None
            )


def _seaport(order: Words, taker: str) -> Iterator[Action]:
    terms = order.follow(0)
    offered = [item for item in map(_item, terms.array(2, 5)) if item.type != _COIN]
    asked = [_item(item, item.address(5)) for item in terms.array(3, 6)]
    return _given_away(terms.address(0), taker, offered, asked)


def _seaport_order(words: Words, taker: str) -> Iterator[Action]:
    return _seaport(words.follow(0), taker)


def _seaport_orders(words: Words, taker: str) -> Iterator[Action]:
    for order in words.tuples(0):
        yield from _seaport(order, taker)


def _seaport_basic_order(words: Words, taker: str) -> Iterator[Action]:
    terms = words.follow(0)
    signer, currency, route = terms.address(3), terms.address(0), terms.number(8) // 4
    # Trading bots use the selector of zeros too, so the layout must be exactly an order's.
    if route >= _FIRST_BID_ROUTE or terms.number(16) != 32 * _BASIC_ORDER_WORDS:
        return
    shares = [(terms.number(2), signer), *((fee.number(0), fee.address(1)) for fee in terms.array(16, 2))]
    asked = [_Item(route // 2, currency, 0, amount, recipient) for amount, recipient in shares]
    offered = _Item(_ERC20 + 1, terms.address(5), terms.number(6), terms.number(7))
    yield from _given_away(signer, taker, [offered], asked)


def _blur_is_free(price: int, seller: str, fees: Iterable[tuple[int, str]]) -> bool:
    taken = sum(rate for rate, recipient in fees if recipient != seller)
    return price <= _NOMINAL_WEI or taken >= (1 - _LEAST_SHARE) * _BLUR_WHOLE_FEE


def _blur_execution(words: Words, _: str) -> Iterator[Action]:
    sell, buy = (words.follow(side).follow(0) for side in (0, 1))
    fees = ((fee.number(0), fee.address(1)) for fee in sell.array(10, 2))
    if _blur_is_free(sell.number(7), sell.address(0), fees):
        yield Action("free_sale", buy.address(0), sell.number(5), sell.address(0), sell.address(3), sell.number(4))


def _blur_executions(words: Words, taker: str) -> Iterator[Action]:
    for execution in words.tuples(0):
        yield from _blur_execution(execution, taker)


def _blur_listing(order: Words, exchange: Words, buyer: str) -> Iterator[Action]:
    if _blur_is_free(exchange.number(5), order.address(0), [(order.number(7), order.address(6))]):
        yield Action("free_sale", buyer, exchange.number(7), order.address(0), order.address(1), exchange.number(6))


def _blur_take_ask(words: Words, _: str) -> Iterator[Action]:
    inputs = words.follow(0)
    return _blur_listing(inputs, inputs.follow(9), inputs.address(13))


def _blur_take_asks(words: Words, _: str) -> Iterator[Action]:
    inputs = words.follow(0)
    for exchange in inputs.tuples(1):
        yield from _blur_listing(inputs.follow(0).skip(1 + 9 * exchange.number(0)), exchange, inputs.address(5))


# By selector. Each is given the arguments, and the account that takes the order.
ORDERS: dict[str, Callable[[Words, str], Iterable[Action]]] = {
    **dict.fromkeys(["b3a34c4c", "e7acab24"], _seaport_order),  # fulfillOrder, fulfillAdvancedOrder
    # matchOrders, matchAdvancedOrders before and since 1.2, fulfillAvailableOrders and its advanced form
    **dict.fromkeys(["a8174404", "55944a42", "f2d12b12", "ed98a574", "87201b41"], _seaport_orders),
    **dict.fromkeys(["fb0f3ee1", "00000000"], _seaport_basic_order),
    "9a1fc3a7": _blur_execution,
    "b3be57f8": _blur_executions,
    **dict.fromkeys(["70bce2d6", "336d8206"], _blur_take_ask),  # Blur 2, paid in the coin or from its pool
    **dict.fromkeys(["3925c3c3", "133ba9a6"], _blur_take_asks),
}
