"""Turns files and JSON into requests. What cannot be read becomes a request that is never allowed."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.investigation.check.request import (
    MOST_WEI,
    UNKNOWN_SIGNER,
    Call,
    Change,
    Concern,
    Request,
    Unreadable,
)
from phish_assets.investigation.check.typed_data import read_typed_data
from phish_assets.investigation.check.values import ADDRESS, Fields, data, quoted
from phish_assets.investigation.check.wrappers import unwrap

HASH_BYTES = 32
DELEGATE = "the code"  # the power that an EIP-7702 authorization gives
_SIGN_IN = re.compile(r"(?:\w+://)?(\S+) wants you to sign in with your Ethereum account")  # EIP-4361


def split_requests(content: bytes) -> list[Any]:
    """Return the requests in one JSON object, a list of them, or one a line. A bad line gives an `Unreadable`."""
    text = content.decode(json.detect_encoding(content), errors="replace")
    if not isinstance(whole := _loaded(text, 1), Unreadable):
        return whole if isinstance(whole, list) else [whole]
    lines = [(number, line) for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()]
    found = [_loaded(line, number) for number, line in lines]
    is_one_document = found and not any(isinstance(each, dict) and "method" in each for each in found)
    return [whole] if is_one_document and lines[0][1].strip() in ("{", "[") else found


def _loaded(text: str, line: int) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        return Unreadable(f"line {line + error.lineno - 1} is not JSON ({error.msg}, column {error.colno})")
    except (RecursionError, ValueError):
        return Unreadable(f"line {line} is nested too deeply, or has too long a number")


def parse_request(given: Any) -> Request:
    """Return what an EIP-1193 request asks for."""
    try:
        return _parsed(given)
    except Unreadable as error:
        cause = str(error)
    except RecursionError:
        cause = "it is nested too deeply"
    concern = Concern("unreadable", "review", f"it could not be read: {cause}")
    return Request(concerns=[concern], unchecked=["everything, as the request could not be read"])


def _parsed(given: Any) -> Request:
    if isinstance(given, Unreadable):
        raise given
    fields, request = Fields(given, "the request"), Request()
    if not (read := _METHODS.get(method := str(fields.get("method")))):
        raise Unreadable(f"the method {quoted(method)} is not one that can be checked")
    if not (params := fields.items("params")):
        raise Unreadable("`params` is empty")
    read(params, request)
    if method == "personal_sign" and fields.has("origin"):
        request.concerns += _foreign_sign_in(_text(_message(params)[1]), str(fields.get("origin")))
    request.calls = unwrap(request.calls)
    if any(call.value > MOST_WEI for call in request.calls):
        raise Unreadable("`value` is more than any chain's coin")
    return request


def _only(params: list[Any]) -> Fields:
    if len(params) > 1 and isinstance(params[1], dict):
        raise Unreadable("`params` holds several objects. Send a batch as wallet_sendCalls")
    return Fields(params[0], "the first of `params`")


def _account(fields: Fields, name: str) -> str | None:
    """Return a transaction's sender or receiver. Unlike in typed data, a number is no address here."""
    if (value := fields.values.get(name)) in (None, "", "0x"):
        return None
    if not ADDRESS.fullmatch(str(value).strip()):
        raise Unreadable(f"`{name}` is not an address: {quoted(value)}")
    return fields.address(name)


def _call(fields: Fields, sender: str) -> Call:
    datas = {fields.data("data"), fields.data("input")} - {"0x"}
    if len(datas) > 1:
        raise Unreadable("`data` and `input` differ, and wallets do not agree on which counts")
    call = Call(sender, _account(fields, "to"), fields.optional_number("value") or 0, max(datas, default="0x"))
    if call.to is None and call.data == "0x":
        raise Unreadable("it has neither `to` nor `data`")
    return call


def _header(fields: Fields, request: Request) -> None:
    request.signer, request.chain_id = _account(fields, "from") or UNKNOWN_SIGNER, fields.optional_number("chainId")


def _transaction(params: list[Any], request: Request) -> None:
    _header(fields := _only(params), request)
    request.calls = [_call(fields, request.signer)]
    if name := fields.first("authorizationList", "authorization_list"):
        request.changes = [_delegation(each, request.signer) for each in fields.parts(name)]


def _batch(params: list[Any], request: Request) -> None:
    _header(fields := _only(params), request)
    request.calls = [_call(each, request.signer) for each in fields.parts("calls")]
    if not request.calls:
        raise Unreadable("`calls` is empty")


def _user_operation(params: list[Any], request: Request) -> None:
    fields = _only(params)
    request.signer = fields.address("sender")
    request.calls = [Call(request.signer, request.signer, 0, fields.data("callData"))]
    if fields.has("eip7702Auth"):
        request.changes = [_delegation(fields.part("eip7702Auth"), request.signer)]


def _authorization(params: list[Any], request: Request) -> None:
    signer, given = _signer_and_payload(params)
    _header(fields := Fields(given, "the authorization"), request)
    request.signer, request.chain_id = signer or request.signer, request.chain_id or None  # 0 is every chain
    request.changes = [_delegation(fields, request.signer)]


def _delegation(fields: Fields, signer: str) -> Change:
    delegate = fields.address(fields.first("contractAddress", "delegate") or "address")
    account = None if fields.has("r", "s") else signer  # one that is signed already may be anyone's
    if delegate == ZERO_ADDRESS:
        return Change("revoke", None, account, power=DELEGATE)
    return Change("control", delegate, account, by_signature=True, power=DELEGATE)


def _is_signer(value: Any) -> bool:
    return value is None or (isinstance(value, str) and bool(ADDRESS.fullmatch(value)))


def _signer_and_payload(params: list[Any]) -> tuple[str | None, Any]:
    """Sites give the two in either order, and wallets accept both."""
    if len(params) == 1:
        return None, params[0]
    signer, payload = params[:2] if _is_signer(params[0]) or not _is_signer(params[1]) else params[1::-1]
    if not _is_signer(signer):
        raise Unreadable("neither of `params` is the signer's address")
    return signer and signer.lower(), payload


def _typed_data(params: list[Any], request: Request) -> None:
    signer, typed = _signer_and_payload(params)
    request.signer = signer or UNKNOWN_SIGNER
    read_typed_data(typed, request)


def _raw_hash(params: list[Any], request: Request) -> None:
    request.description = "signs raw bytes, which may stand for any transaction or permit"
    request.concerns.append(Concern("raw_hash", "block", "a signature of a raw hash can move all that you own"))
    request.unchecked.append("what the hash stands for")


def _message(params: list[Any]) -> tuple[str | None, bytes]:
    signer, message = _signer_and_payload(params[1::-1])
    if not isinstance(message, str):
        raise Unreadable("the message is not text")
    with suppress(Unreadable):
        if message[:2] in ("0x", "0X") or re.fullmatch(r"[0-9a-fA-F]{64}", message):
            return signer, bytes.fromhex(data(message, "the message")[2:])
    return signer, message.encode(errors="replace")


def _text(message: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        if not re.search(r"[\x00-\x08\x0e-\x1f]", text := message.decode()):
            return text
    return None


def _personal_sign(params: list[Any], request: Request) -> None:
    signer, message = _message(params)
    request.signer = signer or UNKNOWN_SIGNER
    if _text(message) is not None:
        request.description = "signs a text, which moves nothing by itself"
        return
    what = "a hash" if len(message) == HASH_BYTES else "bytes"
    request.description = f"signs {what} that no person can read"
    reason = f"it asks to sign {what} and no text, which smart accounts and some marketplaces take as an order"
    request.concerns.append(Concern("opaque_message", "review", reason))
    request.unchecked.append("what the bytes stand for")


def _foreign_sign_in(text: str | None, origin: str) -> list[Concern]:
    if not (sign_in := _SIGN_IN.match(text or "")):
        return []
    try:
        site, asking = (urlsplit(each if "//" in each else f"//{each}").hostname for each in (sign_in[1], origin))
    except ValueError:
        raise Unreadable("`origin`, or the site to sign in to, is not a web address") from None
    reason = f"it signs you in to {quoted(site)}, but {quoted(asking)} is asking"
    return [] if site == asking else [Concern("foreign_sign_in", "block", reason)]


_METHODS: dict[str, Callable[[list[Any], Request], None]] = {
    **dict.fromkeys(("eth_sendTransaction", "eth_signTransaction", "wallet_sendTransaction"), _transaction),
    "wallet_sendCalls": _batch,
    "eth_sendUserOperation": _user_operation,
    **dict.fromkeys(("eth_signTypedData", "eth_signTypedData_v3", "eth_signTypedData_v4"), _typed_data),
    "personal_sign": _personal_sign,
    "eth_sign": _raw_hash,
    **dict.fromkeys(("wallet_signAuthorization", "eth_signAuthorization", "eth_sign7702Authorization"), _authorization),
}
