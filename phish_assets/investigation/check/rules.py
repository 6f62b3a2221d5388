"""What speaks against a request, beyond the detectors' signs. Each rule reads changes, and none reads a selector."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from phish_assets.chain.chains import Chain
from phish_assets.chain.known_contracts import DEPOSITORIES, MULTICALL3, WALLET_DELEGATES
from phish_assets.chain.tokens import (
    DUST_USD,
    NOMINAL_UNITS,
    PITTANCE_SHARE,
    base_unit_usd,
    known_asset,
    major_tokens,
)
from phish_assets.investigation.check.knowledge import Knowledge
from phish_assets.investigation.check.request import Change, Concern, Decision, Order, Request
from phish_assets.investigation.check.wording import asset, assets, party, sentence

OPEN_ENDED_USD = 1_000_000
OPEN_ENDED_UNITS = 10**33  # of a token of unknown worth: with 18 decimals, more than nearly any token's supply
SMALL_PERMIT_USD = 1_000
LEAST_PRICE_USD = 0.5
SWEPT_ASSETS = 3


def concerns_of(request: Request, knowledge: Knowledge) -> Iterator[Concern]:
    yield from _suspects(request, knowledge)
    for change in request.all_changes:
        if change.type == "grant":
            yield from _grant(change, request, knowledge)
        elif change.type == "control":
            yield from _control(change, request, knowledge)
    yield from _hidden_transfers(request, knowledge)
    yield from _sweep(request, knowledge)
    for order in request.orders:
        yield from _order(order, request, knowledge.chain)
    yield from _drain(request, knowledge)


def worth(changes: Iterable[Change], chain: Chain) -> float:
    """Return very roughly how many US dollars the coin and the major tokens among these are worth."""
    return sum((base_unit_usd(change.asset, chain) or 0) * (change.amount or 0) for change in changes)


def is_priced(change: Change, chain: Chain) -> bool:
    return known_asset(change.asset, chain) is not None


def is_revocation(request: Request, chain: Chain) -> bool:
    """Return whether a request only takes permissions back. A hostile token's forged events do not change that."""
    revoking = [change for change in request.changes if change.type == "revoke"]
    if not revoking or len(revoking) < len(request.changes) or request.orders or request.concerns:
        return False
    if request.outcome and any(is_priced(change, chain) for change in request.outcome.changes):
        return False
    # An authorization needs a transaction to carry it, which then does nothing else.
    is_carrier = len(request.calls) == 1 and request.calls[0].data == "0x"
    return is_carrier or all(call.only_revokes or call.unwrapped for call in request.calls)


def named_addresses(request: Request) -> set[str]:
    """Return the addresses in a message, and whatever reads as one in call data."""
    words = (word for call in request.calls for word in _address_words(call.data))
    return {*request.mentions, *words} - {request.signer}


def _address_words(data: str) -> Iterator[str]:
    for start in range(10, len(data) - 63, 64):
        if data.startswith("0" * 24, start) and not data.startswith("0" * 16, start + 24):
            yield "0x" + data[start + 24 : start + 64]


def beneficiaries(request: Request) -> set[str]:
    """Return who would get an asset or a power."""
    changes = [*request.all_changes, *(item for order in request.orders for item in order.asks)]
    found = {change.counterparty for change in changes if change.type != "revoke"}
    if request.outcome:
        sent = (change.asset for change in request.outcome.changes if change.type == "send")
        found.update(taker for each in sent for taker in request.outcome.takers.get(each, []))
    return {address for address in found if address and address != request.signer}


def _suspects(request: Request, knowledge: Knowledge) -> Iterator[Concern]:
    if not knowledge.verdicts:
        return
    empowered = {change.counterparty for change in request.all_changes if change.type in ("grant", "control")}
    called = {call.to for call in request.calls if call.to and call.to != request.signer and not call.only_revokes}
    gaining = beneficiaries(request)
    revoked = {address for change in request.changes if change.type == "revoke" for address in change[1:3]}
    for address in sorted(gaining | called | (named_addresses(request) - revoked)):
        if not (verdict := knowledge.suspicion(address or "")):
            continue
        if address in empowered:
            yield Concern("suspect", "block", f"it gives {address} power over your assets, and {verdict.reason}")
        elif address in gaining or address in called:
            does = "pays" if address in gaining else "calls"
            yield Concern("suspect", verdict.decision, f"it {does} {address}, and {verdict.reason}")
        elif verdict.decision == "block":
            yield Concern("suspect_named", "review", f"it names {address}, and {verdict.reason}")


def _is_open_ended(grant: Change, chain: Chain) -> bool:
    return grant.amount is None or grant.amount >= OPEN_ENDED_UNITS or worth([grant], chain) >= OPEN_ENDED_USD


def _grant(grant: Change, request: Request, knowledge: Knowledge) -> Iterator[Concern]:
    spender, chain = grant.counterparty or "", knowledge.chain
    lets, is_open = f"it lets {party(spender, chain)} spend {asset(grant, chain)}", _is_open_ended(grant, chain)
    is_small = is_priced(grant, chain) and not is_open and worth([grant], chain) < SMALL_PERMIT_USD
    if spender == MULTICALL3:
        yield Concern("public_spender", "block", f"{lets}, and that contract does whatever anyone asks of it")
    elif knowledge.is_trusted(spender) or knowledge.suspicion(spender) or spender == request.signer:
        return
    elif request.has_code.get(spender) is False:
        decision: Decision = "block" if is_open or grant.by_signature else "review"
        yield Concern("spender_is_no_contract", decision, f"{lets}, and that is somebody's account, not a contract")
    elif spender in knowledge.established:
        return
    elif is_open:
        yield Concern("open_ended_grant", "review", f"{lets}, and nothing is known of that spender")
    elif grant.by_signature and not is_small:
        yield Concern("permit_to_stranger", "review", f"{lets} by a mere signature, and nothing is known of it")
    elif spender.startswith("0x0000") and spender.endswith("0000"):
        yield Concern("kit_address", "review", f"{lets}, whose address is of the kind that drainer kits make")


def _control(change: Change, request: Request, knowledge: Knowledge) -> Iterator[Concern]:
    controller = change.counterparty
    if controller not in (*WALLET_DELEGATES, request.signer):
        verdict = knowledge.verdicts.get(controller or "")
        if not verdict or knowledge.is_major(controller):  # a token or a router would ruin an account too
            yield Concern("takeover", "review", f"{sentence(change, knowledge.chain)}, and can take all that it holds")


def _hidden_transfers(request: Request, knowledge: Knowledge) -> Iterator[Concern]:
    """Without a simulation nobody can tell whether anything comes back for what another contract pulls."""
    hidden = [change for change in request.changes if change.type == "send" and change.hidden and change.amount]
    if not hidden or request.outcome or knowledge.is_trusted(request.calls[0].to):
        return
    if taken := [change for change in hidden if not knowledge.is_trusted(change.counterparty)]:
        reason = f"a call within it moves {assets(taken, knowledge.chain)} from you to {taken[0].counterparty}"
        yield Concern("hidden_transfer", "review", reason)


def _sweep(request: Request, knowledge: Knowledge) -> Iterator[Concern]:
    taken = defaultdict(set)
    for change in request.changes:
        if change.type in ("send", "grant") and change.counterparty != request.signer:
            taken[change.counterparty].add(change.asset)
    for taker, its_assets in taken.items():
        if len(its_assets) >= SWEPT_ASSETS and not knowledge.is_trusted(taker):
            yield Concern("sweep", "review", f"it hands {len(its_assets)} different assets to {taker} at once")


def _is_fair(given: list[Change], received: list[Change], chain: Chain) -> bool:
    """An NFT or a token of unknown worth may be worth anything, so it counts as a return."""
    if any(not is_priced(item, chain) and (item.nft or (item.amount or 0) > NOMINAL_UNITS) for item in received):
        return True
    unpriced = not all(is_priced(item, chain) for item in given)
    return worth(received, chain) >= max(PITTANCE_SHARE * worth(given, chain), LEAST_PRICE_USD * unpriced) > 0


def _order(order: Order, request: Request, chain: Chain) -> Iterator[Concern]:
    def same(one: Change, items: list[Change]) -> bool:
        return any((one.asset, one.token_id) == (item.asset, item.token_id) for item in items)

    asks = [item for item in order.asks if item.amount]
    own = [item for item in asks if item.counterparty in (order.owner, request.signer)]
    given = [item for item in order.gives if item.amount]
    if not given:
        return
    # Getting some of one's own items back is no payment for the rest.
    received = [item for item in own if is_priced(item, chain) or not same(item, given)]
    diverted = [item for item in asks if item not in own and not (item.nft and same(item, given))]
    gives = f"the order gives away {assets(given, chain)}"
    if not _is_fair(given, received, chain):
        if _is_fair(given, diverted, chain):
            yield Concern("proceeds_to_other", "review", f"{gives}, and its proceeds go to {diverted[0].counterparty}")
        elif all((item.amount or 0) <= NOMINAL_UNITS for item in received):
            yield Concern("order_for_nothing", "block", f"{gives} for {'next to ' if received else ''}nothing")
        else:
            yield Concern("order_for_little", "review", f"{gives} for only {assets(received, chain)}")
    elif _mostly_diverted(received, diverted):
        yield Concern("proceeds_to_other", "review", f"{gives}, and most of its proceeds go to others")
    elif any(item.nft for item in given) and not any(item.nft or is_priced(item, chain) for item in received):
        yield Concern("order_for_little", "review", f"{gives} for a token of no known worth")


def _mostly_diverted(received: list[Change], diverted: list[Change]) -> bool:
    def total(items: list[Change], token: str | None) -> int:
        return sum(item.amount or 0 for item in items if item.asset == token)

    return any(total(diverted, item.asset) > total(received, item.asset) for item in received if not item.nft)


def unstated_losses(request: Request) -> list[Change]:
    """Return what left in the simulation beyond the plain transfers that a wallet would show."""
    stated: dict[str | None, int] = defaultdict(int)
    stated[None] = sum(call.value for call in request.calls if call.data == "0x" or call.to is None)
    for change in request.changes:
        if change.type == "send" and change.asset and not change.hidden:
            stated[change.asset] += change.amount or 1  # transferFrom may name the NFT whose id is 0
    simulated = request.outcome.changes if request.outcome else []
    return [change for change in simulated if change.type == "send" and (change.amount or 0) > stated[change.asset]]


def _drain(request: Request, knowledge: Knowledge) -> Iterator[Concern]:
    chain, lost = knowledge.chain, unstated_losses(request)
    is_dust = all(is_priced(change, chain) for change in lost) and worth(lost, chain) < DUST_USD
    others = [call for call in request.calls if not (call.to in major_tokens(chain) or call.to == request.signer)]
    if not request.outcome or is_dust or (others and all(call.to in DEPOSITORIES for call in others)):
        return
    received = [change for change in request.outcome.changes if change.type == "receive"]
    pulled = [change for change in lost if change.asset]
    leaves = f"in a simulation {assets(lost, chain)} left your account"
    if not _is_fair(lost, received, chain):
        # A deposit names its amount. A drainer takes whatever is there.
        data = "".join(call.data for call in others)
        unasked = any(
            f"{(change.token_id if change.nft else change.amount) or 0:064x}" not in data for change in pulled
        )
        reason = f"{leaves}, and {'only ' if received else ''}{assets(received, chain)} came back"
        yield Concern("drain", "block" if unasked else "review", reason)
    elif not any(item.nft or is_priced(item, chain) for item in received):
        for change in pulled:
            if request.has_code.get(change.counterparty or "") is False:
                yield Concern("drain", "review", f"{leaves} for somebody's account, against a token of no known worth")
