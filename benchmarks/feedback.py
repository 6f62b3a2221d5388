"""Whether dismissing alerts makes the next model worse.

    PHISH_HOME=<a home with the three real sets> python benchmarks/feedback.py [RECIPE]

The 150 normal accounts that the bundled model scores highest are dismissed, in memory. Before that they are unlabelled,
as an alert is. An account that a sample also calls normal stays in its population, so dismissing it changes nothing.
"""

import sys
from dataclasses import replace

import numpy as np
import polars as pl

from phish_assets.clock import today
from phish_assets.features.activity import has_enough_history
from phish_assets.models.package import BUNDLED, Model
from phish_assets.models.registry import RECIPES
from phish_assets.settings import configured_home
from phish_assets.store.histories import read_dataset
from phish_assets.training.audits import run_audits
from phish_assets.training.contest import audit_blockers
from phish_assets.training.splits import held_out
from phish_assets.training.training import BUDGET, fit_recipe

DISMISSED, SEEDS = 150, 3

name, bundled = (sys.argv[1:] or ["blend"])[0], Model.load(BUNDLED)
data = read_dataset(configured_home(), today())
normal = np.flatnonzero(data.accounts["label"].eq_missing("normal").to_numpy() & has_enough_history(data))
is_top = pl.int_range(pl.len()).is_in(normal[np.argsort(-bundled.estimator.predict(data, normal))[:DISMISSED]])
for stage, stated in {"before": (None, None), "after": ("normal", "analyst")}.items():
    columns = {
        c: pl.when(is_top).then(pl.lit(v)).otherwise(c) for c, v in zip(("label", "source"), stated, strict=True)
    }
    dataset = replace(data, accounts=data.accounts.with_columns(**columns))
    test = held_out(dataset).test
    phishing = test[(dataset.is_phishing & has_enough_history(dataset))[test]]
    fits = (fit_recipe(RECIPES[name].new(seed=seed), dataset, BUDGET) for seed in range(SEEDS))
    recalls = [np.mean(estimator.predict(dataset, phishing) > threshold) for estimator, threshold, _ in fits]
    audits = run_audits(dataset, list(dict.fromkeys([name, bundled.name])))
    unseen = audits.filter(audit="unseen_population", model=name)["value"].max()
    print(f"{stage}: recall {np.mean(recalls):.3f} (by seed: {np.round(recalls, 3)}), unseen population {unseen:.1%},")
    print(f"  barred by the audits: {' '.join(audit_blockers(audits, name, bundled.name)) or 'no'}", flush=True)
