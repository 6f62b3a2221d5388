"""Measures the payment model on real data: how hard it is to sway, and how its recipe does on later phishing.

Run it in a home that holds the four sets of docs/model-card.md:

    python benchmarks/payment_model.py flags [MODEL_FOLDER]   # the bundled model by default
    python benchmarks/payment_model.py robustness [MODEL_FOLDER]
    python benchmarks/payment_model.py forward 2021-01-01 [2022-01-01 [RECIPE]]
    python benchmarks/payment_model.py unseen [RECIPE]
    python benchmarks/payment_model.py before 2022-03-01 MODEL_FOLDER   # also saves the model that it trains
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from phish_assets.chain.facts import conform
from phish_assets.clock import today
from phish_assets.features.activity import activity, can_be_flagged, first_days, has_enough_history
from phish_assets.models.examples import FIRST_PAGE, first_page
from phish_assets.models.package import BUNDLED, Model
from phish_assets.models.populations import populations
from phish_assets.models.registry import RECIPES
from phish_assets.settings import configured_home
from phish_assets.store.dataset import DAY, EFFECTS, Dataset
from phish_assets.store.histories import read_dataset
from phish_assets.training.audits import unseen_population
from phish_assets.training.bundle import BUNDLED_RECIPE, bundled_threshold, train_bundled
from phish_assets.training.forward import Scored, fold_models, fold_scores, forward_split
from phish_assets.training.splits import held_out

owner, time, value = pl.col("owner"), pl.col("time"), pl.col("value")


def flags(dataset: Dataset, folder: Path = BUNDLED) -> None:
    """Count the flags on held-out accounts, and on the unlabelled ones of each source."""
    is_unlabelled = dataset.accounts["label"].is_null().to_numpy()
    model, unseen = Model.load(Path(folder)), np.union1d(held_out(dataset).test, np.flatnonzero(is_unlabelled))
    dataset = _only(dataset, unseen)
    label, enough = pl.col("label"), has_enough_history(dataset)
    source = pl.when(label == "normal").then("source").when(label.is_null()).then("collector")
    groups = dataset.accounts.select(
        group=pl.concat_str(label.fill_null("unlabelled"), source, separator=", ", ignore_nulls=True)
    )
    is_long = activity(dataset)["transactions"] > FIRST_PAGE
    views = {
        "as held": (dataset, True),
        "with five payments": (dataset, enough),
        "without token transfers": (Dataset(dataset.accounts, dataset.histories), True),
        f"over {FIRST_PAGE} rows": (dataset, is_long),
        f"those cut to {FIRST_PAGE} rows": (first_page(dataset), is_long),
    }
    print("| Accounts | Histories | Number | Flagged |\n|---|---|---|---|")
    for name, (view, counted) in views.items():
        flagged = groups.with_columns(flagged=_flags(model, view)).filter(counted)
        for group, number, count in flagged.group_by("group").agg(pl.len(), pl.sum("flagged")).sort("group").rows():
            print(f"| {group} | {name} | {number} | {count} ({count / number:.1%}) |")


def robustness(dataset: Dataset, folder: Path = BUNDLED) -> None:
    """Change every held-out history in several ways, and count the verdicts that change."""
    model, dataset = Model.load(Path(folder)), _only(dataset, held_out(dataset).test)
    flagged = _flags(model, dataset)
    print(f"{model.version} flags {flagged.sum()} of {len(dataset)} held-out accounts.")
    print(
        "\n| Change to every history | Flags cleared | Other accounts flagged | Changes per flag |\n|---|---|---|---|"
    )
    for change, changed in _changes(dataset):
        after = _flags(model, changed)
        shares = np.mean(~after[flagged]), np.mean(after[~flagged]), np.sum(after != flagged) / flagged.sum()
        print(f"| {change} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def _flags(model: Model, dataset: Dataset) -> np.ndarray:
    return can_be_flagged(dataset) & (model.estimator.predict(dataset, np.arange(len(dataset))) > model.threshold)


def _changes(dataset: Dataset) -> Iterator[tuple[str, Dataset]]:
    def adding(moves: list[tuple[int, float, float]], after: pl.Expr) -> Dataset:
        """Add moves of (stranger, ETH to the account, days `after`)."""
        rows = pl.DataFrame(moves, ["stranger", "change", "days"], orient="row")
        starts = dataset.histories.group_by("owner").agg(start=after)
        me, stranger = pl.lit(dataset.accounts["address"]).gather(owner), pl.format("stranger {}", "stranger")
        inward = pl.col("change") > 0
        added = starts.join(rows, how="cross").select(
            owner,
            time=pl.col("start") + (pl.col("days") * DAY).cast(pl.Int64),
            sender=pl.when(inward).then(stranger).otherwise(me),
            receiver=pl.when(inward).then(me).otherwise(stranger),
            value=pl.col("change").abs(),
            failed=False,
            sent=~inward,
            received=inward,
        )
        histories = pl.concat([dataset.histories, added], how="diagonal").sort("owner", "time", maintain_order=True)
        return Dataset(dataset.accounts, histories, dataset.effects)

    def round_trips(count: int, eth: float) -> list[tuple[int, float, float]]:
        return [(0, way * eth, 3.0 * trip + 1 - way / 2) for trip in range(count) for way in (1, -1)]

    def strangers(count: int, eth: float) -> list[tuple[int, float, float]]:
        return [(number, eth * (1 - number / 997), 0.01 * number + 0.01) for number in range(count)]

    yield "15 round trips of 0.00013 ETH", adding(round_trips(15, 0.00013), time.max())
    yield "2 round trips of 0.0024 ETH, earlier", adding(round_trips(2, 0.0024), time.min() - 300 * DAY)
    yield "One payment of 0.0099 ETH, a year earlier", adding(strangers(1, 0.0099), time.min() - 365 * DAY)
    yield "8 strangers pay 0.00099 ETH each", adding(strangers(8, 0.00099), time.max())
    yield "90 strangers pay 0.0001 ETH each, at the start", adding(strangers(90, 0.0001), time.min())
    for name, rounded in (("significant digits", value.round_sig_figs(6)), ("decimals", value.round(6))):
        yield (
            f"Amounts rounded to 6 {name}",
            Dataset(dataset.accounts, dataset.histories.with_columns(rounded), dataset.effects),
        )
    # No set has internal transfers. These are the least that would make each account's books add up, and empty it.
    net = (value * ~pl.col("failed") * (pl.col("received").cast(int) - pl.col("sent"))).cum_sum()
    income, accounts = (-net.min()).clip(lower_bound=0), dataset.histories.group_by("owner")
    unseen_income = accounts.agg(time.min(), value=income, received=True)
    yield "Unseen income arrives as an internal transfer", _with_internal(dataset, unseen_income)
    never_send = dataset.histories.filter(~pl.col("sent").any().over("owner")).group_by("owner")
    withdrawn = never_send.agg(time.max(), value=net.last(), received=False)
    yield "Accounts that never send are emptied by an internal transfer", _with_internal(dataset, withdrawn)


def _with_internal(dataset: Dataset, moves: pl.DataFrame) -> Dataset:
    internal = conform(moves.filter(value > 0).with_columns(kind=pl.lit("internal")), EFFECTS)
    return replace(dataset, effects=pl.concat([dataset.effects, internal]).sort("owner", "time"))


def _only(dataset: Dataset, rows: np.ndarray) -> Dataset:
    renumbered = owner.replace_strict(rows, range(len(rows)), default=None, return_dtype=pl.UInt32)
    kept = dataset.with_rows(lambda table: table.with_columns(renumbered).drop_nulls("owner"))
    return replace(kept, accounts=dataset.accounts[rows])


def forward(dataset: Dataset, cutoff: str, until: str | None = None, recipe: str = BUNDLED_RECIPE) -> None:
    """Refit the recipe on phishing accounts first seen before `cutoff`, and score the later ones."""
    split = forward_split(dataset, date.fromisoformat(cutoff), date.fromisoformat(until) if until else None)
    models = fold_models(dataset, split, RECIPES[recipe].new())
    groups = {name: np.intersect1d(split.normal, np.flatnonzero(rows)) for name, rows in populations(dataset).items()}
    month = pl.from_epoch(activity(dataset)["first"]).dt.strftime("%Y-%m").to_numpy()[split.later]
    threshold = None
    for history, view in (("Whole history", dataset), ("First 7 days", first_days(dataset, 7))):
        later, scores = fold_scores(view, split, models)
        threshold = threshold or bundled_threshold(view, split.normal, scores)
        found, flagged = np.mean(later[:, split.later] > threshold, axis=0), scores > threshold
        print(f"\n{history}, every account counted, at the bundled model's budget (threshold {threshold:.3f}):")
        print(f"  {found.mean():.1%} of {len(found)} phishing accounts")
        print(f"  {np.mean(found * has_enough_history(view)[split.later]):.1%} without flags on short histories")
        print("  " + ", ".join(f"{name}: {found[month == name].mean():.0%}" for name in np.unique(month)))
        print("  " + ", ".join(f"{name}: {flagged[rows].mean():.2%}" for name, rows in groups.items()))

        # The untuned baseline's measure. Accounts that it judges and we cannot flag are misses.
        counts = view.per_account(view.histories.group_by("owner").agg(of_value=(value > 0).sum()))
        judged = counts["of_value"].fill_null(0).to_numpy() >= 5
        phishing = split.later[judged[split.later]]
        normal = {name: scores[rows[judged[rows]]] for name, rows in groups.items()}
        measures = Scored(later[:, phishing], normal).with_intervals()
        print(f"{history}, the {len(phishing)} phishing accounts with 5 transactions of value:")
        for name in ("recall_at_1pct", "recall_at_0.1pct"):
            print(f"  {name} {measures[name]:.3f} ({measures[name + '_low']:.2f} to {measures[name + '_high']:.2f})")


def unseen(dataset: Dataset, recipe: str = BUNDLED_RECIPE) -> None:
    """Leave each normal population wholly out of training, and count its false alarms."""
    for audit in unseen_population(dataset, recipe, RECIPES[recipe].new()):
        print(audit.finding)


def before(dataset: Dataset, cutoff: str, folder: str) -> None:
    """Bundle a model without the phishing accounts first seen from `cutoff` on, and score those."""
    later = forward_split(dataset, date.fromisoformat(cutoff)).later
    model = train_bundled(_only(dataset, np.setdiff1d(np.arange(len(dataset)), later)))
    model.save(Path(folder))
    unknown = _only(dataset, later)
    for history, view in (("Whole history", unknown), ("First 7 days", first_days(unknown, 7))):
        print(f"{history}: {_flags(model, view).mean():.1%} of {len(later)} later phishing accounts are flagged.")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (flags, robustness, forward, unseen, before)}
    if len(sys.argv) < 2 or sys.argv[1] not in measures:
        sys.exit(__doc__)
    measures[sys.argv[1]](read_dataset(configured_home(), today()), *sys.argv[2:])
