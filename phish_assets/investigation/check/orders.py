"""Reads signed orders of marketplaces and exchanges. An order is known by its fields, since any site may name it."""

from collections.abc import Callable

from phish_assets.chain.arguments import words_of
from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.known_contracts import BLUR_POOL
from phish_assets.investigation.check.request import Change, Order, Unreadable
from phish_assets.investigation.check.values import Fields, number

_COIN = (ZERO_ADDRESS, "0x" + "e" * 40, BLUR_POOL)
_WHOLE_FEE = 10_000  # basis points
_OWNERS = ("offerer", "trader", "taker_address", "maker", "owner", "signer", "user")
_RECIPIENTS = ("receiver", "recipient", "beneficiary")
_SEAPORT_ERC721, _SEAPORT_BY_CRITERIA = 2, 4
_RARIBLE_NFTS = ("0x73ad2146", "0x973bb640", "0xd8f960c1", "0x1cdfaa40", "0xf63c2825")  # plain, lazy, any of a set
_RARIBLE_WITH_PAYOUTS = ("0x4c234266", "0x23d235ef", "0x4ade54ca")
# The token and amount that an order sells, and those that it buys.
_SWAP_FIELDS = (
    ("sellToken", "sellAmount", "buyToken", "buyAmount"),  # CoW Protocol
    ("makerAsset", "makingAmount", "takerAsset", "takingAmount"),  # 1inch
    ("makerAsset", "makerAmount", "takerAsset", "takerAmount"),  # ParaSwap
    ("makerToken", "makerAmount", "takerToken", "takerAmount"),  # 0x
    ("srcToken", "srcAmount", "destToken", "destAmount"),  # Velora
    ("taker_token", "taker_amount", "maker_token", "maker_amount"),  # Bebop, whose user is the taker
)


def read_orders(message: Fields, signer: str) -> list[Order] | None:
    """Return the orders in a typed message, or None if it has no known layout."""
    if message.has("tree"):  # Seaport's bulk orders
        leaves = message.items("tree")
        while any(isinstance(leaf, list) for leaf in leaves):
            leaves = [each for leaf in leaves for each in (leaf if isinstance(leaf, list) else [leaf])]
        return [_seaport(order := Fields(leaf, "an entry of `tree`"), order.address("offerer")) for leaf in leaves]
    for fields, read in _LAYOUTS.items():
        if message.has(*fields):
            return [read(message, message.optional_address(*_OWNERS) or signer)]
    return None


def _item(token: str, amount: int, to: str | None = None, token_id: int | None = None, nft: bool = False) -> Change:
    return Change("send", to, None if token in _COIN else token, amount, token_id, nft or token_id is not None)


def _seaport(order: Fields, owner: str) -> Order:
    def item(fields: Fields, worst: Callable[[int, int], int], to: str | None = None) -> Change:
        kind = fields.number("itemType")
        amount = worst(fields.number("startAmount"), fields.number("endAmount"))
        token_id = fields.number("identifierOrCriteria") if _SEAPORT_ERC721 <= kind < _SEAPORT_BY_CRITERIA else None
        return _item(fields.address("token") if kind else ZERO_ADDRESS, amount, to, token_id, kind >= _SEAPORT_ERC721)

    asks = [item(fields, min, fields.address("recipient")) for fields in order.parts("consideration")]
    return Order(owner, [item(fields, max) for fields in order.parts("offer")], asks)


def _sale(owner: str, sells: bool, nfts: list[Change], price: Change, fees: list[tuple[str, int]]) -> Order:
    """Return an order for NFTs at one price. `fees` are recipients and their basis points of a seller's proceeds."""
    if not sells:
        return Order(owner, [price], [nft._replace(counterparty=owner) for nft in nfts])
    shares = [*fees, (owner, max(0, _WHOLE_FEE - sum(rate for _, rate in fees)))]
    whole = price.amount or 0
    return Order(
        owner, nfts, [price._replace(counterparty=to, amount=whole * rate // _WHOLE_FEE) for to, rate in shares]
    )


def _nft(order: Fields, collection: str, token_id: str, amount: str = "amount") -> Change:
    count = order.optional_number(amount) or 1
    return _item(order.address(collection), count, token_id=order.optional_number(token_id), nft=True)


def _price(order: Fields, token: str, amount: str) -> Change:
    return _item(order.address(token), order.number(amount))


def _blur(order: Fields, owner: str) -> Order:
    fees = [(fee.address("recipient"), fee.number("rate")) for fee in order.parts("fees")] if order.has("fees") else []
    nft = _nft(order, "collection", "tokenId")
    return _sale(owner, order.number("side") == 1, [nft], _price(order, "paymentToken", "price"), fees)


def _looks_rare(order: Fields, owner: str) -> Order:
    nft = _nft(order, "collection", "tokenId")
    return _sale(owner, order.flag("isOrderAsk"), [nft], _price(order, "currency", "price"), [])


def _looks_rare_2(order: Fields, owner: str) -> Order:
    ids: list[int | None] = [number(each, "an entry of `itemIds`") for each in order.items("itemIds")]
    nfts = [_item(order.address("collection"), 1, token_id=each, nft=True) for each in ids or [None]]
    return _sale(owner, order.number("quoteType") == 1, nfts, _price(order, "currency", "price"), [])


def _wyvern(order: Fields, owner: str) -> Order:
    sells, falls = order.number("side") == 1, order.number("saleKind") == 1
    least = max(0, order.number("basePrice") - (order.number("extra") if sells and falls else 0))
    fees = [(order.address("feeRecipient"), order.number("makerRelayerFee"))]
    nft = _item(order.address("target"), 1, nft=True)
    return _sale(owner, sells, [nft], _item(order.address("paymentToken"), least), fees)


def _zero_ex_nft(order: Fields, owner: str) -> Order:
    collection = "erc721Token" if order.has("erc721Token") else "erc1155Token"
    nft = _nft(order, collection, f"{collection}Id", "erc1155TokenAmount")
    return _sale(owner, order.number("direction") == 0, [nft], _price(order, "erc20Token", "erc20TokenAmount"), [])


def _rarible(order: Fields, owner: str) -> Order:
    def item(side: Fields) -> Change:
        asset = side.part("assetType")
        words, nft = asset.data("data")[2:].ljust(64, "0"), asset.data("assetClass") in _RARIBLE_NFTS
        token_id = int(words[64:], 16) if nft and len(words) == 128 else None
        return _item("0x" + words[24:64], side.number("value"), owner, token_id, nft)

    given, asked, payouts = item(order.part("makeAsset")), item(order.part("takeAsset")), []
    if order.data("dataType") in _RARIBLE_WITH_PAYOUTS:
        try:
            entries = words_of(order.data("data")[2:]).follow(0).array(0, 2)
            payouts = [(entry.address(0), entry.number(1)) for entry in entries]
        except ValueError:
            raise Unreadable("the order's `data` does not say who is paid") from None
    whole = asked.amount or 0
    shares = [asked._replace(counterparty=to, amount=whole * rate // _WHOLE_FEE) for to, rate in payouts]
    return Order(owner, [given._replace(counterparty=None)], shares or [asked])


def _swap(sold: str, sold_amount: str, bought: str, bought_amount: str) -> Callable[[Fields, str], Order]:
    def item(order: Fields, token: str, amount: str, to: str | None = None) -> Change:
        if order.has(f"{token}Id"):  # ParaSwap keeps an NFT's standard in the bits above its address
            standard, address = divmod(order.number(token), 2**160)
            return _item(
                f"0x{address:040x}", order.number(amount), to, order.number(f"{token}Id") if standard else None
            )
        return _item(order.address(token), order.number(amount), to)

    def read(order: Fields, owner: str) -> Order:
        recipient = order.optional_address(*_RECIPIENTS) or ZERO_ADDRESS
        given = item(order, sold, sold_amount)
        given = given._replace(amount=(given.amount or 0) + (order.optional_number("feeAmount") or 0))
        return Order(
            owner, [given], [item(order, bought, bought_amount, owner if recipient == ZERO_ADDRESS else recipient)]
        )

    return read


def _uniswap_x(permit: Fields, signer: str) -> Order:
    def output(fields: Fields) -> Change:
        amounts = [
            fields.number(name) for name in ("amount", "startAmount", "endAmount", "minAmount") if fields.has(name)
        ]
        return _item(fields.address("token"), min(amounts, default=0), fields.address("recipient"))

    order = permit.part("witness")
    outputs = order.parts(order.first("outputs") or "baseOutputs")
    gives = [_price(each, "token", "amount") for each in permit.parts("permitted")]
    return Order(order.part("info").address("swapper"), gives, [*map(output, outputs)])


def read_witness(permit: Fields, signer: str) -> list[Order] | None:
    """Return the order to which a Permit2 transfer is tied, or None if it has no known layout."""
    witness = permit.part("witness")
    is_uniswap_x = witness.has("info") and witness.first("outputs", "baseOutputs")
    return [_uniswap_x(permit, signer)] if is_uniswap_x else read_orders(witness, signer)


_LAYOUTS: dict[tuple[str, ...], Callable[[Fields, str], Order]] = {
    ("offer", "consideration"): _seaport,
    ("trader", "side", "collection", "price"): _blur,
    ("isOrderAsk", "collection", "price"): _looks_rare,
    ("quoteType", "itemIds", "price"): _looks_rare_2,
    ("basePrice", "side", "target"): _wyvern,
    ("direction", "erc20Token"): _zero_ex_nft,
    ("makeAsset", "takeAsset"): _rarible,
    **{fields: _swap(*fields) for fields in _SWAP_FIELDS},
}
