"""One answer: whatever is asked, all the evidence that the home and the given files hold is judged together."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from phish_assets.chain import units
from phish_assets.chain.chains import Chain
from phish_assets.chain.token_facts import MERGED, Facts
from phish_assets.clock import today
from phish_assets.detectors.detector import Unit
from phish_assets.detectors.standings import Standings
from phish_assets.engine.assessment import Assessment
from phish_assets.engine.choosing import chosen_model
from phish_assets.engine.evidence_store import MOST_MINOR
from phish_assets.engine.judging import Judgement, judge
from phish_assets.engine.observing import OBSERVED, observe
from phish_assets.engine.policy import Policy, load_policy
from phish_assets.engine.predicting import predict, with_unheld
from phish_assets.engine.recall import kept_evidence
from phish_assets.engine.screening import screened
from phish_assets.engine.stored import observe_store
from phish_assets.errors import PhishError
from phish_assets.frames import among
from phish_assets.models.package import Model
from phish_assets.store.home import UNIT_ROWS, Home
from phish_assets.store.snapshots import Map
from phish_assets.store.standings import load_standings
from phish_assets.store.warehouse import query

_FOLLOWED = "SELECT address FROM followed_accounts_on($day)"


def assess_store(home: Home, day: date, addresses: Sequence[str] | None, model: Model, map: Map = map) -> Assessment:
    """Assess the given addresses, held or not, or else every held account, by what the store knew on a date."""
    evidence, predictions = store_evidence(home, day, model, map, addresses)
    standings = load_standings(home, day)
    return Assessment.of(predictions, judge(evidence, standings, load_policy(home, day)), standings)


def store_evidence(
    home: Home, day: date, model: Model, map: Map = map, addresses: Sequence[str] | None = None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the evidence that an assessment of the store judges, and the model's predictions for its accounts."""
    observed = observe_store(home, day, model, map)
    if addresses is None:
        asked = pl.concat([observed.predictions["address"], query(home, _FOLLOWED, day=day)["address"]])
        return with_kept(home, day, observed.evidence, asked, MOST_MINOR), observed.predictions
    predictions = with_unheld(observed.predictions, addresses, model, home.chain)
    return with_kept(home, day, observed.evidence, predictions["address"]), predictions


def assess_facts(
    home: Home,
    facts: Facts,
    addresses: Sequence[str] | None,
    model: Model,
    observed: tuple[pl.DataFrame, pl.DataFrame] | None = None,
) -> Assessment:
    """Assess the given addresses, or else every account whose history the facts hold.

    What the home knows counts too, except that the facts stand in for its own copy of these histories.
    A caller that asks more than once gives what `observe_facts` has `observed`.
    """
    if addresses is None and facts["coverage"].is_empty() and facts["transactions"].height:
        raise PhishError(
            "These transactions do not say whose history they are. Name the accounts to score, or add an "
            "`account` column."
        )
    evidence, predictions = observed or observe_facts(facts, model, home.chain, home.unit_rows)
    if addresses is not None:
        predictions = with_unheld(predictions, addresses, model, home.chain)
    standings = load_standings(home, facts=facts)
    judgement = judge_with_home(home, evidence, standings, model, predictions["address"], replacing=facts)
    return Assessment.of(predictions, judgement, standings, facts)


def judge_with_home(
    home: Home,
    evidence: pl.DataFrame,
    standings: Standings,
    model: Model | None = None,
    asked: Sequence[str] | pl.Series = (),
    replacing: Facts | None = None,
    scanned: pl.DataFrame | None = None,
) -> Judgement:
    """Judge further evidence together with the home's. It comes from the facts that are `replacing` stored ones.

    Of the evidence of `scanned` blocks, only what concerns the accused is read.
    """
    evidence = evidence.select(*OBSERVED)
    asked = pl.Series("address", asked, pl.String)
    if home.warehouse.exists():
        stored = observe_store(home, today(), model or chosen_model(home)).evidence
        if replacing and stored.height:
            cited = stored.filter(pl.col("account").is_null())["hash"]
            in_files = pl.col("account").is_null() & among("hash", units.hashes_among(replacing, cited))
            stored = stored.remove(among("account", units.held_accounts(replacing)) | in_files)
        evidence = pl.concat([evidence, stored])
    kept = kept_evidence(home, today(), asked, beside=evidence, standings=standings, scanned=scanned)
    return judge(pl.concat([evidence, kept], how="diagonal"), standings, load_policy(home))


def observe_facts(
    facts: Facts, model: Model | None, chain: Chain, unit_rows: int = UNIT_ROWS
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the evidence in facts of any size, and the model's predictions for the accounts that they hold."""
    held, evidence, predictions = units.held_accounts(facts), [], []
    has_rest = True
    for own in units.histories(facts, held, unit_rows):
        has_rest &= any(own[kind].height < facts[kind].height for kind in MERGED if kind != "tokens")
        predictions += [predict(own, own["coverage"]["address"].sort(), model, chain)] if model else []
        evidence.append(observe(Unit(own, chain, model, predictions[-1] if model else None)))
    if has_rest:
        evidence.append(screened(units.outside_histories(facts, held, unit_rows), chain))
    if not model:
        return pl.concat(evidence), pl.DataFrame()
    return pl.concat(evidence), pl.concat(predictions or [predict(Facts(), [], model, chain)]).sort("address")


def find(facts: Facts, standings: Standings | None = None, model: Model | None = None) -> Judgement:
    """Return what the detectors make of these facts alone, without a home."""
    standings = standings or Standings()
    return judge(observe_facts(facts, model, standings.chain)[0], standings, Policy())


def with_kept(home: Home, day: date, evidence: pl.DataFrame, asked: pl.Series, newest: int = 0) -> pl.DataFrame:
    return pl.concat([evidence, kept_evidence(home, day, asked, newest, evidence)], how="diagonal")
