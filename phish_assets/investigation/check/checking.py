"""Answers wallet requests: what each would do, and whether to allow, review or block it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import polars as pl

from phish_assets.chain.chains import KNOWN_CHAINS, Chain, chain_name
from phish_assets.chain.protocols import selectors
from phish_assets.chain.token_facts import Facts
from phish_assets.clock import now, today
from phish_assets.engine.choosing import chosen_model
from phish_assets.engine.stored import observe_store
from phish_assets.investigation.check import rules, wording
from phish_assets.investigation.check.facts import Results, add_outcomes, add_stated_changes, facts_of
from phish_assets.investigation.check.knowledge import Knowledge, load_knowledge
from phish_assets.investigation.check.node import NoAnswer, Node, configured_node
from phish_assets.investigation.check.parsing import parse_request
from phish_assets.investigation.check.request import UNKNOWN_SIGNER, Change, Concern, Request
from phish_assets.investigation.check.signs import History, add_signs
from phish_assets.investigation.decisions import DECISIONS
from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home

CHANGE = pl.Struct(dict.fromkeys(["type", "asset", "amount", "token_id", "counterparty"], pl.String()))
ANSWERS = pl.Schema(
    {
        "decision": pl.String(),
        "reasons": pl.String(),  # sentences, joined by "; ", as are the next two
        "effects": pl.String(),
        "unchecked": pl.String(),
        "rules": pl.List(pl.String()),  # the names of the rules behind the reasons
        "changes": pl.List(CHANGE),  # the effects as data
    }
)
NO_LISTS = "phishing lists: the home holds none"
MOST_ASKED = 32  # addresses of one request whose code the node is asked for


def check_with_home(
    home: Home, live: LiveSettings, requests: Mapping[str, Any] | Iterable[Any], history: Facts | None = None
) -> pl.DataFrame:
    """Return the ANSWERS to one request or to several, in their order, by all that the home knows."""
    parsed = [*map(parse_request, [requests] if isinstance(requests, Mapping | str | bytes) else requests)]
    stored, addresses = None, set[str]()
    if home.warehouse.exists():
        stored = observe_store(home, today(), chosen_model(home)).evidence
        for request in parsed:
            addresses |= rules.named_addresses(request) | rules.beneficiaries(request)
            addresses.update(call.to for call in request.calls if call.to)
    knowledge = load_knowledge(home, sorted(addresses), stored)
    with ExitStack() as cleanup:
        if node := configured_node(home, live):
            cleanup.callback(node.close)
        return pl.DataFrame(_answers(parsed, knowledge, node, history), ANSWERS)


def check_requests(
    requests: Iterable[Any], knowledge: Knowledge, node: Node | None = None, history: Facts | None = None
) -> list[dict[str, Any]]:
    """Return a row of ANSWERS for each request, as parsed JSON. No answer depends on another request."""
    return _answers([*map(parse_request, requests)], knowledge, node, history)


def warm_up(knowledge: Knowledge) -> None:
    """Load what the first checks would otherwise wait for: the detectors, their versions and the decoders."""
    [lure, wrapper] = selectors("SecurityUpdate()", "multicall(bytes[])")
    calls = [{"to": f"0x{1:040x}", "value": 10**18, "data": data} for data in (lure, wrapper + "0" * 64)]
    check_requests([{"method": "wallet_sendCalls", "params": [{"calls": calls}]}], knowledge)


def _answers(
    requests: Sequence[Request], knowledge: Knowledge, node: Node | None, history: Facts | None
) -> list[dict[str, Any]]:
    for request in requests:
        add_stated_changes(request)
    results = _simulate(requests, knowledge, node) if node else {}
    facts = facts_of(requests, results, now())
    if results:
        add_outcomes(requests, facts, results, knowledge.chain)
    _ask_for_code(requests, knowledge, node)
    add_signs(requests, facts, knowledge)
    past = History(history, knowledge) if history is not None else None
    return [_answer(request, knowledge, past, has_node=node is not None) for request in requests]


def _is_foreign(request: Request, knowledge: Knowledge) -> bool:
    return request.chain_id not in (None, knowledge.chain.id)


def _chain_of(request: Request, knowledge: Knowledge) -> Chain:
    if request.chain_id is None or not _is_foreign(request, knowledge):
        return knowledge.chain
    unknown = Chain(request.chain_id, chain_name(request.chain_id), "coins", knowledge.chain.block_seconds)
    return next((chain for chain in KNOWN_CHAINS if chain.id == request.chain_id), unknown)


def _simulate(requests: Sequence[Request], knowledge: Knowledge, node: Node) -> Results:
    sent: dict[int, list[int]] = {}
    for number, request in enumerate(requests):
        direct = [index for index, call in enumerate(request.calls) if not call.implied]
        if not direct or _is_foreign(request, knowledge):
            continue
        if request.calls[0].sender == UNKNOWN_SIGNER:
            request.unchecked.append("simulation: the request names no sender")
        elif any(request.calls[index].runs_as_sender for index in direct):
            request.unchecked.append("simulation: the account would run another contract's code")
        else:
            sent[number] = direct
    answers = node.simulate([[requests[number].calls[index] for index in direct] for number, direct in sent.items()])
    results = {}
    for (number, direct), answer in zip(sent.items(), answers, strict=True):
        if isinstance(answer, NoAnswer):
            requests[number].unchecked.append(f"simulation: {answer.why}")
        elif all(int(result.status, 16) for result in answer):
            results[number] = dict(zip(direct, answer, strict=True))
        else:
            requests[number].unchecked.append("simulation: a call fails on the newest block")
            requests[number].reverts = True
    return results


def _ask_for_code(requests: Sequence[Request], knowledge: Knowledge, node: Node | None) -> None:
    strangers = [_strangers(request, knowledge) for request in requests]
    addresses = sorted({address for own in strangers for address in own[:MOST_ASKED]})
    answers = dict(zip(addresses, node.has_code(addresses), strict=True)) if node else {}
    for request, own in zip(requests, strangers, strict=True):
        for position, address in enumerate(own):
            untold = NoAnswer("too many to ask about" if node else "no node is set")
            if isinstance(answer := answers.get(address, untold) if position < MOST_ASKED else untold, NoAnswer):
                request.unchecked.append(f"whether the spender is a contract: {answer.why}")
            else:
                request.has_code[address] = answer


def _strangers(request: Request, knowledge: Knowledge) -> list[str]:
    """Return the spenders and takers of which it matters whether they are contracts."""
    if _is_foreign(request, knowledge):
        return []
    changes = [change for change in request.all_changes if change.type == "grant"]
    changes += rules.unstated_losses(request) if request.outcome else []
    others = dict.fromkeys(change.counterparty for change in changes)
    return [address for address in others if address and not knowledge.is_trusted(address)]


def _answer(request: Request, knowledge: Knowledge, history: History | None, has_node: bool) -> dict[str, Any]:
    chain = _chain_of(request, knowledge)
    concerns, reasons, unchecked = [], ["it only takes permissions back"], []
    if not rules.is_revocation(request, knowledge.chain):
        concerns, unchecked = [*request.concerns, *rules.concerns_of(request, knowledge)], request.unchecked
        if request.reverts:
            concerns.append(Concern("reverts", "review", "it fails in a simulation, and may act otherwise once sent"))
        if _is_foreign(request, knowledge):
            reason = f"it is meant for {chain.name}, and this check knows only {knowledge.chain.name}"
            concerns.append(Concern("wrong_chain", "review", reason))
            unchecked.append(f"all that is particular to {chain.name}")
        if not has_node and any(call.data != "0x" for call in request.calls):
            unchecked.append("simulation: no node is set, so what contracts would do is not known")
        if history and (account := history.account_of(request)):
            concerns += history.concerns(request, account)
        elif any(change.type == "send" for change in request.changes):
            unchecked.append("look-alike recipients: the signer's history was not given")
        if not knowledge.has_lists:
            unchecked.append(NO_LISTS)
        concerns.sort(key=lambda concern: DECISIONS.index(concern.decision))
        reasons = [concern.reason for concern in concerns] or ["nothing was found against it"]
    return {
        "decision": concerns[0].decision if concerns else "allow",
        "reasons": wording.joined(reasons),
        "effects": wording.joined(wording.effects(request, chain)),
        "unchecked": wording.joined(unchecked),
        "rules": list(dict.fromkeys(concern.rule for concern in concerns)),
        "changes": [*map(_as_data, _all_changes(request))],
    }


def _all_changes(request: Request) -> list[Change]:
    changes = wording.shown_changes(request)
    for order in request.orders:
        own = (item for item in order.asks if item.counterparty == order.owner)
        changes += [*order.gives, *(item._replace(type="receive", counterparty=None) for item in own)]
    return changes


def _as_data(change: Change) -> dict[str, str | None]:
    amount, token_id = (None if number is None else str(number) for number in (change.amount, change.token_id))
    asset = None if change.asset == UNKNOWN_SIGNER else change.asset
    return {
        "type": change.type,
        "asset": asset,
        "amount": amount,
        "token_id": token_id,
        "counterparty": change.counterparty,
    }
