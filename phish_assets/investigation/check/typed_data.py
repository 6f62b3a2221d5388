"""Reads EIP-712 messages: permits, orders, and calls that someone else will submit."""

import json
from contextlib import suppress
from typing import Any

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.chain.words import MAX_UINT256
from phish_assets.investigation.check.orders import read_orders, read_witness
from phish_assets.investigation.check.request import Call, Change, Concern, Request, Unreadable
from phish_assets.investigation.check.values import ADDRESS, Fields, address, quoted

_SPENDERS = ("spender", "operator")
_MANAGERS = ("authorized", "manager")  # of a position with a lender
_SWITCHES = ("allowed", "approved", "isAuthorized", "isAllowed")
_ORDER_WORDS = ("order", "root", "listing", "swap", "intent")


def read_typed_data(given: Any, request: Request) -> None:
    """Add to the request what signing the message would do."""
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except ValueError:
            raise Unreadable("the typed data is not JSON") from None
    typed = Fields(given, "the typed data")
    types, name = typed.part("types").values if typed.has("types") else {}, str(typed.get("primaryType"))
    if types and name not in types:
        raise Unreadable(f"`types` lacks the primary type {quoted(name)}")
    domain = Fields(_signed(typed.get("domain"), "EIP712Domain", types, request.mentions), "`domain`")
    message = Fields(_signed(typed.get("message"), name, types, request.mentions), "`message`")
    request.chain_id = domain.optional_number("chainId")
    verifier = domain.optional_address("verifyingContract")
    request.description = f"signs a message {quoted(name)}" + (f" for {verifier}" if verifier else "")
    if (orders := read_orders(message, request.signer)) is not None:
        request.orders = orders
    elif (changes := _changes(message, name, verifier, request.signer)) is not None:
        request.changes = [change._replace(by_signature=True) for change in changes]
        if message.has("permitted", "witness"):
            _add_witness(message, request)
    elif call := _call(message, verifier):
        request.calls = [call]
        request.concerns += _refund(message)
    elif any(word in name.lower() for word in _ORDER_WORDS):
        reason = f"it is an order ({quoted(name)}) that does not show what you would get for what you give"
        request.concerns.append(Concern("opaque_order", "review", reason))
    else:
        request.unchecked.append(f"what a message {quoted(name)} authorizes: its layout is not a known one")


def _signed(value: Any, type: str, types: dict[str, Any], mentions: list[str]) -> Any:
    """Return the value without the fields that its type lacks. They are not signed, and serve as decoys."""
    if isinstance(value, list):
        return [_signed(each, type.rpartition("[")[0] or type, types, mentions) for each in value]
    if isinstance(value, dict):
        declared = dict.fromkeys(value, "")
        if type in types:
            declared = {str(each.get("name")): str(each.get("type")) for each in Fields(types, "`types`").parts(type)}
        return {name: _signed(value[name], of, types, mentions) for name, of in declared.items() if name in value}
    if type == "address" or (isinstance(value, str) and ADDRESS.fullmatch(value)):
        with suppress(Unreadable):  # it is refused where it matters
            mentions.append(address(value, type))
    return value


def _changes(message: Fields, name: str, verifier: str | None, signer: str) -> list[Change] | None:
    if message.has("spender") and (tokens := message.first("details", "permitted")):  # Permit2
        spender, deadline = message.address("spender"), message.optional_number("deadline")
        return [
            _grant(
                spender, each.address("token"), each.number("amount"), each.optional_number("expiration") or deadline
            )
            for each in message.parts(tokens)
        ]
    if verifier is None:
        return None
    switch = message.first(*_SWITCHES)
    if field := message.first(*_SPENDERS, *(_MANAGERS if switch else ())):
        spender = message.address(field)
        # A permit's deadline bounds when it is submitted. The allowance that it sets never ends.
        if switch:
            return [_grant(spender, verifier, MAX_UINT256 if message.flag(switch) else 0)]
        if message.has("tokenId") and spender != ZERO_ADDRESS:
            return [Change("grant", spender, verifier, 1, message.number("tokenId"), nft=True)]
        if message.first("value", "amount") or "permit" in name.lower():
            amount = message.optional_number("value", "amount")
            return [_grant(spender, message.optional_address("token") or verifier, amount)]
    if name == "DelegationWithSig" and message.has("delegatee", "value"):  # Aave: it borrows, and the signer owes
        return [_grant(message.address("delegatee"), verifier, message.number("value"))]
    if name.endswith("WithAuthorization") and message.has("to", "value"):  # EIP-3009
        return [Change("send", message.address("to"), verifier, message.number("value"))]
    if message.has("delegate", "authority", "caveats"):  # ERC-7710
        return [Change("control", message.address("delegate"), signer, power="a delegate")]
    return None


def _grant(spender: str, token: str, amount: int | None, expires: int | None = None) -> Change:
    revokes = amount == 0 or spender == ZERO_ADDRESS
    return Change("revoke" if revokes else "grant", spender, token, amount, expires=expires)


def _add_witness(message: Fields, request: Request) -> None:
    """The spender alone holds itself to a witness, so the grant is judged beside the order."""
    if (orders := read_witness(message, request.signer)) is None:
        request.unchecked.append("what the spender promises in return: its layout is not a known one")
    request.orders = orders or []


def _call(message: Fields, verifier: str | None) -> Call | None:
    if message.has("to", "operation") and verifier:  # a Safe's transaction
        value, own_code = message.number("value"), message.number("operation") != 0
        return Call(verifier, message.address("to"), value, message.data("data"), own_code)
    if message.has("from", "functionSignature") and verifier:  # a meta-transaction
        return Call(message.address("from"), verifier, 0, message.data("functionSignature"))
    if message.has("from", "to", "data"):  # an ERC-2771 forwarder's
        value = message.optional_number("value") or 0
        return Call(message.address("from"), message.address("to"), value, message.data("data"))
    if account := message.has("callData") and message.optional_address("sender", "safe"):  # an ERC-4337 operation
        return Call(account, account, 0, message.data("callData"))
    return None


def _refund(message: Fields) -> list[Concern]:
    if not (message.has("refundReceiver") and message.optional_number("gasPrice")):
        return []
    return [Concern("gas_refund", "review", "it pays a refund of gas out of the Safe, at a price that the site chose")]
