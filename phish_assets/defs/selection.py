"""Assets that name the model which scores, and audit and compare those that could take its place."""

from datetime import date

import dagster as dg
import polars as pl

from phish_assets.defs.partitions import crawl_date
from phish_assets.defs.resources import MLflow, Store
from phish_assets.defs.shared import (
    RETRIES,
    WARN,
    Metadata,
    Result,
    check_specs,
    is_worth_retrying,
    nightly_asset,
    picture,
    preview,
    result,
)
from phish_assets.defs.training_set import training_inputs
from phish_assets.models.registry import RECIPES
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query, replace_date
from phish_assets.training.splits import shortfall

AUDITS = {
    "date_alone": "The date of an account's first transaction does not give its label away.",
    "source_alone": "The source of a history does not give its label away.",
    "best_single_feature": "No single feature gives the label away.",
    "ordinary_normals": "The normal accounts span the range of ordinary ones.",
    "shuffled_labels": "Trained on shuffled labels, each candidate scores at chance.",
    "unseen_population": "Each candidate flags few of a group of normal accounts that it never saw.",
}
_PROMOTABLE = [name for name in RECIPES if RECIPES[name].promotable]


def audit_checks(audited: pl.DataFrame) -> list[dg.AssetCheckResult]:
    """Return a check for each audit. One that did not run has not passed, and none stops the night."""
    results = []
    for name in AUDITS:
        rows = audited.filter(audit=name)
        passed = bool(rows.height and rows["passed"].all())
        text = (
            " ".join(rows.filter(passed=passed)["finding"]) or "Some audits did not run: there is too little to audit."
        )
        results.append(dg.AssetCheckResult(check_name=name, passed=passed, description=text, severity=WARN))
    return results


@nightly_asset(
    "selection",
    {"duckdb", "scikitlearn"},
    deps=["training_split", *(f"{name}_model" for name in _PROMOTABLE)],
    check_specs=check_specs("audits", AUDITS),
)
def audits(context: dg.AssetExecutionContext, store: Store) -> Result:
    """Tests of whether a good score would mean anything: whether the labelled Ethereum accounts give their label
    away by a shortcut, and whether the models that could become champion hold up on accounts unlike their own."""
    from phish_assets.training.audits import AUDIT_COLUMNS, run_audits
    from phish_assets.training.dated_champions import champion_on

    dataset, day = training_inputs(context, store), crawl_date(context)
    in_run = [name for name in _PROMOTABLE if context.job_def.has_node_named(f"{name}_model")] or _PROMOTABLE
    wanted = {*in_run, champion_on(store.home, day).name}
    names = [name for name in _PROMOTABLE if name in wanted and not RECIPES[name].unavailable]
    audited = AUDIT_COLUMNS.to_frame() if shortfall(dataset) else run_audits(dataset, names)
    replace_date(store.home, day, audits=audited)
    shown = audited.select("audit", "model", "population", "passed", "value", "limit")
    return result(store, audited, {"audits": preview(shown, limit=50)}, *audit_checks(audited))


@nightly_asset(
    "selection",
    {"duckdb", "mlflow"},
    deps=["champion", "audits", *(f"{name}_model" for name in RECIPES)],
    retry_policy=RETRIES,
)
def model_comparison(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow) -> Result:
    """Every model beside the champion, on Ethereum accounts that none of them trained on, with a verdict for each.
    A model becomes champion here if its audits allow it, it clearly ranks accounts better, and it finds no fewer.
    The sensor `after_training` then scores the date again."""
    from phish_assets.training.comparison import compare_and_promote
    from phish_assets.training.run_page import PAGE

    home, day, dataset = store.home, crawl_date(context), training_inputs(context, store)
    replace_date(home, day, model_comparison=pl.DataFrame())  # no verdict outlives a failed rerun
    tracker, audited = mlflow.tracker(home), query(home, "FROM audits WHERE crawl_date = $day", day=day)
    compared = compare_and_promote(tracker, dataset, audited, day, mlflow.tags(context), home.false_alarm_budget)
    replace_date(home, day, model_comparison=compared.table)
    metadata: Metadata = {}
    if compared.curves and compared.run_id:
        metadata = {
            "curves": picture(compared.curves),
            "mlflow": dg.MetadataValue.url(tracker.url(compared.run_id, PAGE)),
        }
    return result(store, compared.table, metadata | _verdicts(home, day) | {"notice": compared.notice})


@nightly_asset(
    "selection",
    {"mlflow"},
    retry_policy=RETRIES,
    check_specs=check_specs("champion", {"registry_read": "MLflow was asked which model is champion."}),
)
def champion(context: dg.AssetExecutionContext, store: Store, mlflow: MLflow) -> Result:
    """The model that scores the date's Ethereum accounts: the one with the alias `champion` in MLflow's registry. A
    promotion moves the alias, and so can you, in MLflow or with `phish rollback`. If MLflow fails, the last champion
    goes on scoring."""
    from phish_assets.training.champion import ALIAS, current_champion
    from phish_assets.training.dated_champions import record_champion
    from phish_assets.training.run_page import PAGE

    home, day, problem = store.home, crawl_date(context), None
    found: Metadata = {}
    try:
        tracker = mlflow.tracker(home)
        with tracker.exclusive(ALIAS):
            current = current_champion(tracker)
        compared = tracker.newest("comparison", until=str(day))
        pages = {
            "mlflow": (compared.info.run_id if compared else None, PAGE),
            "its run": (current.registered.run_id, ""),
        }
        found = {name: dg.MetadataValue.url(tracker.url(*page)) for name, page in pages.items() if page[0]}
        found |= {"notice": current.news} if current.news else {}
    except Exception as error:
        if is_worth_retrying(context, error):
            raise
        problem = f"MLflow could not be read, so the last champion scores. {error}"
    model = record_champion(home, day)
    metadata = {
        "version": model.version,
        "what it is": RECIPES[model.name].description,
        "threshold": round(model.threshold, 4),
    }
    check = dg.AssetCheckResult(passed=not problem, description=problem)
    return result(store, (model.version, model.threshold), metadata | found | _verdicts(home, day), check)


def _verdicts(home: Home, day: date) -> Metadata:
    rows = query(home, "FROM model_comparison WHERE crawl_date = $day ORDER BY auprc DESC, model", day=day)
    lines = [f"- **{model}**, {verdict}. {why}" for model, verdict, why in rows["model", "verdict", "why"].iter_rows()]
    table = preview(rows["model", "verdict", "auprc", "recall", "precision"], limit=50)
    return {"verdicts": table, "why": dg.MetadataValue.md("\n".join(lines))} if rows.height else {}
