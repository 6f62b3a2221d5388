"""From a home to a plot: fits a classifier on the walk embedding, and tests it on the held-out accounts.

python examples/notebook.py [HOME]
"""

import sys

from matplotlib import pyplot
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import PrecisionRecallDisplay

import phish_assets

home = phish_assets.open_home(*sys.argv[1:])
accounts = home.split().join(home.embedding("amount"), on="address")
train, test = accounts.filter(split="train"), accounts.filter(split="test")

forest = RandomForestClassifier(random_state=0).fit(train["vector"].to_numpy(), train["label"].to_numpy())
curve = PrecisionRecallDisplay.from_estimator(
    forest, test["vector"].to_numpy(), test["label"].to_numpy(), pos_label="phishing", plot_chance_level=True
)
pyplot.title(f"{test.height} held-out accounts, as of {home.crawl_date}")
pyplot.savefig("precision_recall.png")
print(f"AUPRC {curve.average_precision:.3f}. The curve is in precision_recall.png.")
