"""All that is known of one incident: a transaction, a victim's losses, or a thief's takings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl
from polars import col

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.facts import conform
from phish_assets.chain.grants import open_approvals
from phish_assets.chain.token_facts import Facts
from phish_assets.clock import today
from phish_assets.detectors.finding import STEPS
from phish_assets.detectors.registry import detectors
from phish_assets.detectors.standings import Standings
from phish_assets.engine.answers import assess_facts, assess_store, observe_facts
from phish_assets.engine.assessment import Assessment
from phish_assets.engine.choosing import chosen_model
from phish_assets.errors import PhishError
from phish_assets.frames import among
from phish_assets.investigation.caveats import missing_exports
from phish_assets.investigation.decisions import with_links
from phish_assets.investigation.ledger import Ledger, transfers_in
from phish_assets.investigation.losses import (
    UNEXPLAINED,
    allowances,
    amounts_in_words,
    distinct_losses,
    payments_to_suspects,
    total_losses,
)
from phish_assets.investigation.tracing import (
    HOPS,
    Fetch,
    Trace,
    is_custodian,
    is_hash,
    sources_in,
    trace,
    trace_losses,
)
from phish_assets.store.home import Home
from phish_assets.wording import counted

# Who can freeze a token at any address. The tokens of these names on other chains are mostly a bridge's copies.
_ISSUERS = {"USDT": "Tether", "USDC": "Circle", "EURC": "Circle", "PYUSD": "Paxos", "USDP": "Paxos", "BUSD": "Paxos"}
_STILL_THERE = ["kept", "not_held", "hop_limit"]


@dataclass(frozen=True)
class Case:
    subject: str
    losses: pl.DataFrame  # as `distinct_losses` gives them, with their `receiver` and what was `lost` in words
    totals: Sequence[str]  # of the losses that are not `unexplained`
    suspects: pl.DataFrame  # each `address` accused, with its `name`, our `suspicion`, its `lists` and its `findings`
    trace: Trace | None
    requests: pl.DataFrame  # the endings at which someone could freeze money, with `whom` to ask
    approvals: pl.DataFrame  # the victims' open ones, with what each `allows` and whether its spender is `flagged`
    unknown: Sequence[str]

    @property
    def victims(self) -> list[str]:
        return self.losses["victim"].unique(maintain_order=True).to_list()

    @property
    def addresses(self) -> list[str]:
        """Everyone whom the case names."""
        reached = [*self.trace.hops["from_address"], *self.trace.hops["to_address"]] if self.trace else []
        return sorted({self.subject, *self.victims, *self.suspects["address"], *reached})


def build_case(
    home: Home, subject: str, facts: Facts | None = None, hops: int = HOPS, fetch: Fetch | None = None
) -> Case:
    """Return the case of a hash or an address, from the facts of files or else from the store."""
    ledger = Ledger.of_store(home) if facts is None else Ledger.of_facts(facts, home.chain)
    parties = _parties(ledger, subject, fetch)
    assess = _assessor(home, facts)
    assessment = assess(parties)
    own = ledger.facts_of(pl.Series(parties))
    steps = _steps(assessment, own, subject, parties)
    if steps.is_empty() and not any(rows.height for kind, rows in own.items() if kind != "tokens"):
        raise PhishError(f"Nothing is known of {subject}. Import its history, or give its exports.")
    losses = distinct_losses(steps)
    accused = [*losses["taken_by"].explode().drop_nulls().unique(maintain_order=True)]
    if not is_hash(subject) and subject not in losses["victim"]:
        accused = [subject, *accused]
    assessment = with_links(assess([*parties, *accused]), home)
    standings = assessment.standings.with_findings(assessment.findings)
    suspects = _suspects(assessment, standings, accused)
    found = _traced(ledger, standings, subject, losses, suspects, hops, fetch)

    is_suspect = subject in suspects["address"]
    owners = (
        losses["victim"].filter(losses["victim"].is_in(ledger.held().implode())) if is_suspect else pl.Series(parties)
    )
    theirs = _covering(ledger.facts_of(owners) if is_suspect else own, owners)
    approvals = open_approvals(theirs, owners.to_list(), home.chain)
    tokens = ledger.tokens(pl.concat([losses["asset"], approvals["token"]]).drop_nulls().unique())
    doubted = standings.suspicions(approvals["spender"]).drop_nulls("suspicion")["address"]
    approvals = approvals.with_columns(
        allows=allowances(approvals, tokens, home.chain), flagged=among("spender", doubted)
    )
    totals = total_losses(losses.remove(kind=UNEXPLAINED), home.chain)
    return Case(
        subject,
        losses.with_columns(lost=amounts_in_words(losses, tokens, home.chain), receiver=_receiver()),
        amounts_in_words(totals, tokens, home.chain).to_list(),
        suspects,
        found,
        _requests(found, home.chain),
        approvals.sort("flagged", descending=True, maintain_order=True),
        [*_gaps(losses, ledger.held(), standings), *missing_exports(theirs), *_failures(assessment)],
    )


def _parties(ledger: Ledger, subject: str, fetch: Fetch | None) -> list[str]:
    """Return the address, or whose money the transaction moved."""
    parties = sources_in(ledger, subject) if is_hash(subject) else [subject]
    if fetch:
        fetch(parties)
    return parties


def _assessor(home: Home, facts: Facts | None) -> Callable[[Sequence[str]], Assessment]:
    """Return what assesses some addresses. However often it is asked, files are observed once."""
    model = chosen_model(home)
    if facts is None:
        return partial(assess_store, home, today(), model=model)
    observed = observe_facts(facts, model, home.chain, home.unit_rows)
    return partial(assess_facts, home, facts, model=model, observed=observed)


def _steps(assessment: Assessment, own: Facts, subject: str, parties: list[str]) -> pl.DataFrame:
    """Return the STEPS in which something was lost: in the transaction, by the address, or else to the address."""
    standings = assessment.standings.with_findings(assessment.findings.remove("minor"))
    judged = assessment.judgement.counted.drop_nulls(["victim", "amount"]).remove(among("victim", standings.services))
    suffered = judged.filter(among("victim", parties))
    suffered = pl.concat([suffered, payments_to_suspects(own, pl.Series(parties), suffered, standings)], how="diagonal")
    if not is_hash(subject):
        taken = judged.filter(col("score").is_not_null(), address=subject)
        # Those who took part in the same thefts belong to the case.
        together = judged.join(taken, ["hash", "block_time", "victim"], "semi", nulls_equal=True)
        is_thief = taken.height and (subject in standings.blocked or not suffered["score"].count())
        return together if is_thief else suffered
    if (steps := pl.concat([judged, suffered]).filter(hash=subject)).height:
        return steps
    moved = transfers_in(own, standings.chain).filter(among("payer", parties), hash=subject)
    shows = pl.lit("received this, and nothing that is held shows a theft")
    return conform(moved.with_columns(victim="payer", address="payee", counterparty="payee", shows=shows), STEPS)


def _receiver() -> pl.Expr:
    """A step's counterparty is who got the asset, unless its detector says otherwise, as of an imitated address."""
    others = [kind for kind, detector in detectors().items() if detector.counterparty_is != "receiver"]
    return pl.when(among("kind", others)).then(col("taken_by").list.first()).otherwise("counterparty")


def _suspects(assessment: Assessment, standings: Standings, accused: list[str]) -> pl.DataFrame:
    findings = assessment.findings.filter(among("address", accused)).sort(-col("score"), "kind")
    findings = findings.group_by("address").agg(findings=pl.struct("kind", "role", "reasons"))
    said = standings.suspicions(accused).with_columns(lists=standings.about(accused)["listed_by"])
    suspects = said.join(findings, "address", "left", maintain_order="left")
    is_accused = col("suspicion").is_not_null() | col("findings").is_not_null()
    return suspects.filter(is_accused).with_columns(col("findings").fill_null([]))


def _traced(
    ledger: Ledger,
    standings: Standings,
    subject: str,
    losses: pl.DataFrame,
    suspects: pl.DataFrame,
    hops: int,
    fetch: Fetch | None,
) -> Trace | None:
    """Return the trace of the thefts, or else of what is unexplained, or else of all that a suspect sent."""
    cited = losses.drop_nulls("hash")
    thefts = cited.remove(kind=UNEXPLAINED)
    if cited.height:
        found = trace_losses(ledger, standings, thefts if thefts.height else cited, hops, fetch)
    elif subject in suspects["address"]:
        found = trace(ledger, standings, subject, hops, fetch)
    else:
        return None
    return found if found.hops.height else None


def _covering(facts: Facts, accounts: pl.Series) -> Facts:
    """Return the facts with the coverage of these accounts alone."""
    return Facts(
        facts | {kind: facts[kind].filter(among("address", accounts)) for kind in ("coverage", "fact_coverage")}
    )


def _requests(found: Trace | None, chain: Chain) -> pl.DataFrame:
    if found is None:
        return pl.DataFrame()
    issuers = _ISSUERS if chain.id == MAINNET.id else {}
    custodians = pl.Series([is_custodian(name) for name in found.ends["name"]], dtype=pl.Boolean)
    whom = (
        pl.when(among("end", ["service", "bridge"]), custodians)
        .then("name")
        .when(col("end") == "busy", col("deposit_addresses").list.len() > 0)
        .then(pl.lit("Whoever runs this busy account"))
        .when(among("end", _STILL_THERE))
        .then(col("asset").replace_strict(issuers, default=None, return_dtype=pl.String))
    )
    asked = found.ends.with_columns(whom=whom, is_issuer=among("end", _STILL_THERE)).drop_nulls("whom")
    return asked.sort("is_issuer", maintain_order=True)


def _gaps(losses: pl.DataFrame, held: pl.Series, standings: Standings) -> Iterator[str]:
    if unexplained := losses.filter(kind=UNEXPLAINED).height:
        yield (
            f"Whether the owner meant {counted(unexplained, 'unexplained transfer')} is unknown. "
            "The owner can say, and the transaction's call data and logs may show it."
        )
    if unheld := losses.remove(among("victim", held))["victim"].n_unique():
        yield f"The history of {counted(unheld, 'victim')} is not held, so further losses and approvals are unseen."
    if unhashed := losses["hash"].null_count():
        yield f"The source gave no hash for {counted(unhashed, 'payment')}."
    if standings.services.is_empty():
        yield "No list of known accounts is held, so no exchange can be named."


def _failures(assessment: Assessment) -> list[str]:
    return [f"The detector {kind} failed, so its findings are missing." for kind in assessment.judgement.failures]
