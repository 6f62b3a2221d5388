"""Says what a request would do, in a user's words."""

from collections.abc import Iterator
from datetime import UTC, datetime

from phish_assets.chain.chains import Chain
from phish_assets.chain.known_contracts import SHARED_CONTRACTS
from phish_assets.chain.tokens import known_asset, show_amount, show_asset
from phish_assets.investigation.check.request import UNKNOWN_SIGNER, Change, Order, Request

MOST_SAID = 20
_NEVER = 2**33  # a Unix time in the 23rd century


def party(address: str | None, chain: Chain) -> str:
    if address is None or address == UNKNOWN_SIGNER:
        return "anyone" if address is None else "your account"
    token = known_asset(address, chain)
    name = token.symbol if token else SHARED_CONTRACTS.get(address)
    return f"{address} ({name})" if name else address


def asset(change: Change, chain: Chain) -> str:
    """Return what a change is about, such as "1,200 USDT" or "all your NFTs of 0x..."."""
    if change.amount is None:
        return f"all your NFTs of {change.asset}" if change.nft else f"all your {show_asset(change.asset, chain)}"
    if not change.nft:
        return show_amount(change.amount, change.asset, chain)
    which = f"an NFT of {change.asset}" if change.token_id is None else f"NFT #{change.token_id} of {change.asset}"
    return which if change.amount == 1 else f"{change.amount:,} times {which}"


def assets(changes: list[Change], chain: Chain) -> str:
    more = f" and {len(changes) - 3:,} more" if len(changes) > 3 else ""
    return ", ".join(asset(change, chain) for change in changes[:3]) + more or "nothing"


def sentence(change: Change, chain: Chain) -> str:
    other = party(change.counterparty, chain)
    account = party(change.asset, chain) if change.asset else "the account that signed the authorization"
    match change.type:
        case "send":
            return f"you send {asset(change, chain)}" + (f" to {other}" if change.counterparty else "")
        case "receive":
            return f"you receive {asset(change, chain)}"
        case "grant":
            ends = change.expires and change.expires < _NEVER and datetime.fromtimestamp(change.expires, UTC)
            return f"{other} may spend {asset(change, chain)}" + (f" until {ends:%Y-%m-%d %H:%M} UTC" if ends else "")
        case "revoke" if change.power:
            return f"{account} runs no contract's code any more"
        case "revoke" if change.amount:
            return f"{other} may spend {asset(change, chain)} less"
        case "revoke":
            return f"{other} may no longer spend your {show_asset(change.asset, chain)}"
        case _:
            return f"{other} becomes {change.power} of {account}"


def _order(order: Order, chain: Chain) -> Iterator[str]:
    own = [item for item in order.asks if item.counterparty == order.owner]
    yield f"you give {assets(order.gives, chain)} and receive {assets(own, chain)}"
    others = (item for item in order.asks if item.counterparty != order.owner)
    yield from (f"{party(item.counterparty, chain)} receives {asset(item, chain)}" for item in others)


def shown_changes(request: Request) -> list[Change]:
    """Return a request's changes, with the simulation's figures in place of those that it states."""
    simulated = request.outcome.changes if request.outcome else []
    moved = {change.asset for change in simulated if change.type == "send"}
    return [change for change in request.changes if change.type != "send" or change.asset not in moved] + simulated


def effects(request: Request, chain: Chain) -> list[str]:
    """Return what would leave, what would come back, and who could spend what."""
    said = [sentence(change, chain) for change in shown_changes(request)]
    said += [line for order in request.orders if order.gives or order.asks for line in _order(order, chain)]
    for owner, change in request.of_others:
        does = "may spend" if change.type == "grant" else "receives"
        said.append(f"{party(change.counterparty, chain)} {does} {asset(change, chain)} from the account of {owner}")
    if not said:
        targets = dict.fromkeys(call.to for call in request.calls)
        said = [f"you call {party(to, chain)}" if to else "you create a contract" for to in targets]
    return said or ([f"it {request.description}"] if request.description else [])


def joined(sentences: list[str]) -> str:
    distinct = list(dict.fromkeys(sentences))
    more = [f"and {len(distinct) - MOST_SAID:,} more"] if len(distinct) > MOST_SAID else []
    return "; ".join(distinct[:MOST_SAID] + more)
