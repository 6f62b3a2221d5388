"""The night's comparison: every model beside the champion, a verdict for each, and one MLflow run that shows it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import mlflow
import polars as pl
from mlflow.entities import Run

from phish_assets import plots
from phish_assets.models.registry import RECIPES
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import dataset_digest
from phish_assets.training.champion import ALIAS, Champion, current_champion, promote, rolled_back_runs
from phish_assets.training.contest import Entrant, Verdict, contest
from phish_assets.training.dated_champions import champion_on, is_backfill
from phish_assets.training.metrics import classification_metrics
from phish_assets.training.run_page import PAGE, log_page
from phish_assets.training.runs import held_out_scores, trained_runs
from phish_assets.training.splits import held_out, labels_digest
from phish_assets.training.tracking import Tracker
from phish_assets.training.training import BUDGET

METRICS = ["accuracy", "precision", "recall", "f1", "auroc", "auprc"]
COLUMNS = pl.Schema(
    {"model": pl.String(), "version": pl.String()}
    | dict.fromkeys([*METRICS, "threshold"], pl.Float64())
    | {"held_out_accounts": pl.Int64(), "verdict": pl.String(), "why": pl.String()}
)


@dataclass(frozen=True)
class Comparison:
    """`table` has `COLUMNS`, best model first. Its row `champion` is the model that the others had to beat."""

    table: pl.DataFrame
    notice: str
    curves: bytes | None = None
    run_id: str | None = None


def compare_and_promote(
    tracker: Tracker,
    dataset: Dataset,
    audits: pl.DataFrame,
    crawl_date: date,
    tags: Mapping[str, str],
    budget: float = BUDGET,
) -> Comparison:
    """Compare the models trained on this dataset, and give the alias to the best candidate that deserves it."""
    with tracker.exclusive(ALIAS):
        champion, runs = current_champion(tracker), trained_runs(tracker, dataset, budget)
        if not runs:
            notice = champion.news or f"The champion stays {champion.model.version}. There is no candidate."
            return Comparison(COLUMNS.to_frame(), notice)
        holder = Entrant.of(champion_on(tracker.home, crawl_date), dataset)
        entrants = {
            name: Entrant(name, run.data.tags["model_version"], run.data.metrics["threshold"], held_out_scores(run))
            for name, run in runs.items()
        }
        is_current = holder.version == champion.model.version
        how = champion.registered.tags.get("how", "It is the champion.") if is_current else "It scored this date."
        verdicts = {name: _verdict(dataset, audits, entrant, holder, how, budget) for name, entrant in entrants.items()}
        winners = sorted((n for n in runs if verdicts[n].verdict == "promoted"), key=lambda n: -verdicts[n].gain)
        if winners and (bar := _bar_to_promotion(tracker, champion, dataset, crawl_date)):
            verdicts |= dict.fromkeys(winners, Verdict("held back", bar))
            winners = []
        if winners:
            best, *others = winners
            why = verdicts[best].why
            about = {"replaced": str(champion.registered.version), "how": f"It was promoted on {crawl_date}."}
            promote(tracker, runs[best], about, f"Promoted on {crawl_date}. {why}")
            verdicts |= dict.fromkeys(others, Verdict("beaten", f"It beat the champion, but {best} did so by more."))
            outcome = Verdict(
                "replaced", f"{entrants[best].version} is the new champion, in place of {holder.version}."
            )
        else:
            why = " ".join(dict.fromkeys(v.why for v in verdicts.values() if v.verdict in ("beaten", "held back")))
            outcome = Verdict("stays", f"The champion stays {holder.version}.")
        notice = f"{champion.news if champion.news and not winners else outcome.why} {why}".strip()
        entrants, verdicts = {ALIAS: holder, **entrants}, {ALIAS: outcome, **verdicts}
        phishing = dataset.is_phishing[held_out(dataset).test]
        rows = [
            classification_metrics(phishing, entrant.scores, entrant.threshold)
            | vars(entrant)
            | vars(verdicts[name])
            | {"model": name, "held_out_accounts": len(phishing)}
            for name, entrant in entrants.items()
        ]
        table = pl.DataFrame(rows, COLUMNS).sort("auprc", "model", descending=[True, False])
        curves = plots.curves(phishing, {name: entrants[name].scores for name in table["model"]})
        own = tracker.run_by_id(champion.registered.run_id) if is_current else None
        if own and own.info.lifecycle_stage == "active":
            runs[ALIAS] = own
            _date_figures(tracker, own, table.filter(model=ALIAS).row(0, named=True), crawl_date)
        return Comparison(table, notice, curves, _log(tracker, table, curves, runs, tags))


def _verdict(
    dataset: Dataset, audits: pl.DataFrame, entrant: Entrant, holder: Entrant, how: str, budget: float
) -> Verdict:
    if not (recipe := RECIPES[entrant.name]).promotable:
        return Verdict("never eligible", recipe.why_not_promotable)
    if entrant.version == holder.version:
        return Verdict("champion", how)
    return contest(dataset, audits, entrant, holder, budget)


def _bar_to_promotion(tracker: Tracker, champion: Champion, dataset: Dataset, crawl_date: date) -> str | None:
    """Return why even a winner may not be promoted, if there is a reason.

    A rollback is known by its data and not by its model's version, which any edit of the code would change.
    """
    if is_backfill(tracker.home, crawl_date):
        return "A later date has been run, and only the newest can change the champion."
    data = {labels_digest(dataset), dataset_digest(dataset)}
    if any(data & {*run.data.params.values()} for run in rolled_back_runs(tracker, champion)):
        return "A model trained on this data was rolled back, so the next turn waits for new data."
    return None


def _date_figures(tracker: Tracker, run: Run, figures: Mapping[str, Any], crawl_date: date) -> None:
    """Give a champion that was not trained here, and so has no hold-out, the figures of the latest date."""
    if "training_seconds" not in run.data.metrics and run.data.tags.get("figures_of", "") <= str(crawl_date):
        # MLflow shows the value of the highest step.
        mlflow.log_metrics({name: figures[name] for name in METRICS}, crawl_date.toordinal(), run_id=run.info.run_id)
        tracker.client.set_tag(run.info.run_id, "figures_of", str(crawl_date))
        tracker.client.update_run(run.info.run_id, name=f"{run.data.tags['phish.name']} (figures of {crawl_date})")


def _log(tracker: Tracker, table: pl.DataFrame, curves: bytes, runs: Mapping[str, Run], tags: Mapping[str, str]) -> str:
    outcome = table.filter(model=ALIAS)["why"].item()
    links = ", ".join(f"[{name}]({tracker.path(run.info.run_id)})" for name, run in runs.items())
    description = f"**{outcome}** The table and the curves are in {PAGE}, under Artifacts. The runs: {links}."
    metrics = {f"{row['model']}.{metric}": row[metric] for row in table.iter_rows(named=True) for metric in METRICS}
    with tracker.exclusive("comparison"), tracker.run("comparison", tags, description, resume=True) as run_id:
        mlflow.set_tag("outcome", outcome)
        mlflow.log_metrics({name: round(value, 4) for name, value in metrics.items()})
        mlflow.log_text(table.write_csv(), "verdicts.csv")
        tracker.log_png(curves, "curves.png")
        reasons = [f"{name}: {why}" for name, why in table.remove(model=ALIAS)["model", "why"].iter_rows()]
        log_page([outcome, table["model", "verdict", "auprc", "recall", "precision"], curves, *reasons])
    return run_id
