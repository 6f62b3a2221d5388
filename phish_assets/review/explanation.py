"""Everything that is known of one account's score."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phish_assets.detectors.payment_scam import leading_themes, predictions, theme_weights
from phish_assets.detectors.scoring import score_dataset
from phish_assets.detectors.themes import THEMES_BY_NAME, Comparison
from phish_assets.features.activity import has_enough_history
from phish_assets.features.behaviour import THEMES, behaviour_features
from phish_assets.models.package import Model
from phish_assets.review import account_charts
from phish_assets.review.evidence import evidence, flagged_counterparties, name_remarks, named_payments
from phish_assets.review.flagging import takings
from phish_assets.review.links import Links
from phish_assets.review.pages import prune_pages, render, write_page
from phish_assets.store.dataset import Dataset
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query

GROWTH_STEPS = 24
_NOTHING_KNOWN = dict.fromkeys(["name", "lists", "note", "labelled_on", "standing"])


@dataclass(frozen=True)
class Reason:
    theme: str
    text: str
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Explanation:
    """`account` is its row of `phish score`, with its takings and what the lists and the analyst say."""

    account: dict[str, Any]
    threshold: float
    reasons: list[Reason]
    evidence: list[dict[str, Any]]
    weights: dict[str, float]
    named: list[str]
    flagged_counterparties: list[dict[str, Any]]
    payments: pl.DataFrame
    growth: pl.DataFrame
    links: Links
    is_simulated: bool

    @classmethod
    def of(
        cls, home: Home, dataset: Dataset, until: pl.Series, model: Model, as_of: date, links: Links
    ) -> "Explanation":
        """Explain the one account of a dataset, with the lists and alerts known by a date."""
        account = score_dataset(dataset, until, model).hstack(takings(dataset)).row(0, named=True)
        address = account["address"]
        known, night = _known(home, address, as_of)
        paid = named_payments(home, dataset, night, as_of)
        reasons, shown, weights = [], [], {}
        if (
            has_enough_history(dataset)[0]
            and (shares := model.detector.contributions(dataset, np.arange(1))) is not None
        ):
            (pushes,) = theme_weights(shares)
            weights = dict(zip(THEMES, pushes.tolist(), strict=True))
            themes = leading_themes(pushes, account["verdict"] == "phishing")
            features = behaviour_features(dataset).row(0, named=True)
            shown = evidence(paid, pl.DataFrame({"address": [address], "themes": [themes]}), links).get(address, [])
            reasons = [
                Reason(name, theme.sentence(features), theme.against_usual(features, model.usual))
                for name in themes
                for theme in [THEMES_BY_NAME[name]]
            ]
        return cls(
            account | known,
            model.threshold,
            reasons,
            shown,
            weights,
            name_remarks(paid).get(address, []),
            flagged_counterparties(paid, links).get(address, []),
            paid,
            score_growth(dataset, model),
            links,
            home.is_simulated,
        )

    def text(self) -> str:
        return render("explanation.txt", **vars(self))

    def write(self, home: Home, keep: int, target: Path | None = None) -> Path:
        """Write the page to `target`, or else among the home's newest."""
        charts: dict[str, object] = {}
        if self.payments.height:
            charts["timeline"] = account_charts.timeline(self.payments)
            charts["graph"] = account_charts.atgraph(self.payments)
        if self.reasons:
            charts["weights"] = account_charts.weights(self.weights)
            charts["growth"] = account_charts.growth(self.growth, self.threshold)
        page = target or home.reports / f"account-{self.account['address']}.html"
        write_page(page, render("explanation.html", charts=charts, **vars(self)))
        prune_pages(sorted(home.reports.glob("account-*.html"), key=lambda path: path.stat().st_mtime), keep, page)
        return page


def score_growth(dataset: Dataset, model: Model) -> pl.DataFrame:
    """The score that this model gives the history as it stood at earlier times, wherever it gives a verdict.

    The steps widen geometrically, so that all of them together cost a few times the whole history.
    """
    times = dataset.histories["time"]
    counts = np.geomspace(1, len(times), GROWTH_STEPS).round().astype(int)
    moments = times.gather(counts - 1).unique().sort()
    stages = pl.concat(
        dataset.histories.filter(pl.col("time") <= moment).with_columns(owner=pl.lit(stage, pl.UInt32))
        for stage, moment in enumerate(moments)
    )
    scores = predictions(Dataset(pl.concat([dataset.accounts] * len(moments)), stages), model)
    dated = scores.select(pl.from_epoch(moments).alias("time"), "transactions", "score", "verdict")
    return dated.remove(verdict="too_little_history")


def _known(home: Home, address: str, as_of: date) -> tuple[dict[str, Any], date | None]:
    """What the lists and the analyst say of an address, and the newest night by that date."""
    if not home.warehouse.exists():
        return _NOTHING_KNOWN, None
    said = query(home, "FROM standings_on($day) WHERE address = $address", day=as_of, address=address)
    night = query(home, "SELECT max(crawl_date) FROM alert_nights WHERE crawl_date <= $day", day=as_of).item()
    return said.select(*_NOTHING_KNOWN, "known_label").row(0, named=True) if said.height else _NOTHING_KNOWN, night
