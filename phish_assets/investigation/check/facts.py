"""A request is a transaction that has not happened. This turns requests into facts, and facts into their changes.

A request's position is its block's number, so that nothing of one request is taken for another's.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

import polars as pl
from polars import col

from phish_assets.chain.calls import actions_of_call, decode_calls
from phish_assets.chain.chains import Chain
from phish_assets.chain.effects import effects_of, net_changes
from phish_assets.chain.facts import TRANSACTIONS, ZERO_ADDRESS
from phish_assets.chain.logs import LOGS, decode_logs
from phish_assets.chain.protocols import selectors
from phish_assets.chain.token_facts import CALLS, Facts
from phish_assets.investigation.check.node import CallResult
from phish_assets.investigation.check.request import UNKNOWN_SIGNER, Call, Change, Concern, Outcome, Request

Results = Mapping[int, Mapping[int, CallResult]]  # by the position of a request, and of its call

_ROWS = pl.Schema({**TRANSACTIONS, **CALLS, "input": pl.String()})
_SETS_ALLOWANCE = ("approve", "approve_all", "permit", "increase")
# Old tokens accept arguments that are cut short or badly padded, which hides them from a strict decoder.
_MUST_DECODE = selectors(
    "approve(address,uint256)",
    "increaseAllowance(address,uint256)",
    "increaseApproval(address,uint256)",
    "setApprovalForAll(address,bool)",
    "transfer(address,uint256)",
    "transferFrom(address,address,uint256)",
)
_SAFE_SETTINGS = selectors("setFallbackHandler(address)", "setGuard(address)", "changeMasterCopy(address)")


def position_of(hash: str) -> tuple[int, int]:
    """Return the position of the request, and of its call, that a fact's hash stands for."""
    request, call = hash.split(".")
    return int(request), int(call)


def facts_of(requests: Sequence[Request], results: Results, at: datetime) -> Facts:
    """Return the facts of the calls that pay or were simulated, with the logs of the latter.

    Other calls can show a detector only what their sender does to others, which is no danger to the signer.
    """
    rows, logs = [], []
    for number, request in enumerate(requests):
        for index, call in enumerate(request.calls):
            result = results.get(number, {}).get(index)
            if not (call.value or result):
                continue
            place = {"hash": f"{number}.{index}", "block_number": number, "block_time": at}
            row = place | _columns(call)
            if result:
                row |= {"gas_used": int(result.gas_used, 16), "failed": False}
                for log in result.logs or []:
                    topics = {f"topic{at}": topic.lower() for at, topic in enumerate(log.topics[:4])}
                    logs.append(place | topics | {"address": log.address.lower(), "data": log.data.lower()})
            rows.append(row)
    if not rows:
        return Facts()
    frame = pl.DataFrame(rows, _ROWS)
    facts = Facts(transactions=frame[TRANSACTIONS.names()])
    if frame["input"].ne("0x").any():
        facts.update(decode_calls(frame))
    if logs:
        facts.update(decode_logs(pl.DataFrame(logs, LOGS)))
    return facts


def _columns(call: Call) -> dict[str, Any]:
    kind = "create" if call.to is None else "transfer" if call.data == "0x" else "call"
    parties = {"from_address": call.sender, "to_address": call.to}
    return parties | {"value_wei": Decimal(call.value), "value_exact": True, "kind": kind, "input": call.data}


def add_stated_changes(request: Request) -> None:
    """Add to a request what its calls say that they do."""
    for index, call in enumerate(request.calls):
        first = len(request.changes)
        actions = actions_of_call(call.data, call.sender, call.to) if call.to and not call.unwrapped else []
        _add_call(request, call, actions)
        added = request.changes[first:]
        if added and all(change.type == "revoke" and not change.hidden for change in added):
            request.calls[index] = call._replace(only_revokes=True)


def _add_call(request: Request, call: Call, actions: list[tuple[Any, ...]]) -> None:
    if call.runs_as_sender:
        request.changes.append(Change("control", call.to, call.sender, power="the code, for this call,"))
        return
    selector, first = call.data[:10], len(request.changes)
    if call.value:
        request.changes.append(Change("send", call.to, None, call.value))
    if selector in _SAFE_SETTINGS and len(call.data) >= 74 and int(call.data[34:74], 16):
        request.changes.append(Change("control", "0x" + call.data[34:74], call.to, power="part of the code"))
    if selector in _MUST_DECODE and not (actions or call.unwrapped) and len(call.data) > 10:
        reason = "its arguments are not laid out as a token's function has them, which can hide a spender or a receiver"
        request.concerns.append(Concern("malformed_call", "review", reason))
    for nested, action, token, owner, receiver, digits, id in actions:
        amount, token_id = (None if number is None else int(number) for number in (digits, id))
        # Whoever moves a token and names no sender is taken for its owner.
        is_direct = not nested and (owner == call.sender or call.sender == UNKNOWN_SIGNER)
        change = Change(
            "send", receiver, token or "unknown", amount, token_id, token_id is not None, hidden=not is_direct
        )
        if action == "free_sale":
            request.concerns.append(
                Concern("fills_free_order", "review", f"it fills an order that pays {owner} nothing")
            )
        elif not (is_direct or owner == request.signer):
            if not nested and action in ("transfer", "transfer_from", "permit"):
                request.of_others.append((owner, change._replace(type="grant" if action == "permit" else "send")))
        elif action in ("transfer", "transfer_from"):
            request.changes.append(change)
        elif action in (*_SETS_ALLOWANCE, "decrease"):
            request.changes += _allowance(change, action)
        elif action == "expiry" and len(request.changes) > first:
            request.changes[-1] = request.changes[-1]._replace(expires=amount)
        elif action == "takeover" and receiver != ZERO_ADDRESS:
            request.changes.append(Change("control", receiver, token, power="an owner, a module or the code"))


def _allowance(change: Change, action: str) -> list[Change]:
    if action == "increase" and not change.amount:
        return []
    if action == "approve_all":
        change = change._replace(nft=True, amount=None if change.amount else 0)
    if action == "decrease" or change.amount == 0 or change.counterparty == ZERO_ADDRESS:
        return [change._replace(type="revoke", amount=change.amount if action == "decrease" else 0)]
    return [change._replace(type="grant")]


def add_outcomes(requests: Sequence[Request], facts: Facts, results: Results, chain: Chain) -> None:
    """Add to each simulated request what it did to the account that made its calls."""
    hashes = [f"{number}.{index}" for number, calls in results.items() for index in calls]
    ran = Facts({kind: rows.filter(col("hash").is_in(hashes)) for kind, rows in facts.items()})
    moves = effects_of(ran, chain).filter(col("happened"), col("seen_in") != "call")
    nets = net_changes(moves.with_columns(hash=col("block_number").cast(pl.String)))
    by_request = nets.sort(-col("change").abs(), "account", "asset", "token_id").rows_by_key("block_number", named=True)
    approvals = ran["approvals"].rows_by_key("block_number", named=True)
    for number in results:
        request, rows = requests[number], by_request.get(number, [])
        account = request.calls[0].sender
        takers: dict[str | None, list[str]] = {}
        for row in rows:
            if row["change"] > 0 and row["account"] != account:
                takers.setdefault(row["asset"], []).append(row["account"])
        changes = [_net_change(row, takers) for row in rows if row["account"] == account]
        grants = _logged_grants(approvals.get(number, []), account, request.changes + changes)
        request.outcome = Outcome([*changes, *grants], takers)


def _net_change(row: dict[str, Any], takers: dict[str | None, list[str]]) -> Change:
    amount, token_id = int(row["amount"] or abs(row["change"])), row["token_id"] and int(row["token_id"])
    if row["change"] > 0:
        return Change("receive", None, row["asset"], amount, token_id, row["nft"])
    return Change("send", next(iter(takers.get(row["asset"], [])), None), row["asset"], amount, token_id, row["nft"])


def _logged_grants(approvals: list[dict[str, Any]], account: str, known: list[Change]) -> Iterator[Change]:
    """Yield the grants that only the logs show. Many tokens also log what is left of an allowance that they use."""
    stated = {(change.asset, change.counterparty) for change in known if change.type == "grant"}
    spent = {change.asset for change in known if change.type == "send"}
    last = {(row["token"], row["spender"], row["token_id"]): row for row in approvals if row["owner"] == account}
    for (token, spender, token_id), row in last.items():
        if spender and row["amount"] not in (None, "0") and token not in spent and (token, spender) not in stated:
            whole = row["kind"] == "approve_all"
            amount, token_id = None if whole else int(row["amount"]), token_id and int(token_id)
            yield Change("grant", spender, token, amount, token_id, whole or token_id is not None, hidden=True)
