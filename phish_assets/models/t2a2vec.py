"""T2A2vec: four walk embeddings and a BP network's view of 18 account features, fed to a classifier."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from phish_assets.embeddings.skipgram import walk_embeddings
from phish_assets.embeddings.timed import Embedding, Vectors
from phish_assets.features.flows import Floats, Indices
from phish_assets.features.papers import t2a2vec_features
from phish_assets.graphs.multidigraph import counterparties
from phish_assets.models.classifiers import ShortMLP, load_skops, new_classifier, phishing_scores, save_skops
from phish_assets.models.estimator import signed_log
from phish_assets.models.walks import WalkEstimator
from phish_assets.store.dataset import Dataset


@dataclass(kw_only=True)
class T2A2vec(WalkEstimator):
    """`alpha`, `beta` and `gamma` weigh the amount, time and type walks. The two `use_` switches are ablations."""

    alpha: float = 0.5
    beta: float = 0.5
    gamma: float = 0.5
    hidden: int = 64
    epochs: int = 40
    use_embeddings: bool = True
    use_features: bool = True

    def fit(self, dataset: Dataset, rows: Indices) -> Self:
        self._addresses, self._fused = dataset.accounts["address"], self._fuse(dataset)
        self._dealings = counterparties(dataset).filter(pl.len().over("peer") > 1)
        self._scaler = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())
        labels = dataset.is_phishing[rows]
        self._layer: list[NDArray[Any]] = []
        if self.use_features:
            network = ShortMLP((self.hidden,), learning_rate_init=5e-3, max_iter=self.epochs, random_state=self.seed)
            network.fit(self._scaler.fit_transform(_features(dataset, rows)), labels)
            self._layer = [network.coefs_[0], network.intercepts_[0]]
        self._classifier = new_classifier(self.classifier, self.seed).fit(self._represent(dataset, rows), labels)
        return self

    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        return phishing_scores(self._classifier, self._represent(dataset, rows))

    def embedding_seconds(self, dataset: Dataset) -> float:
        return sum(embedding.seconds for _, embedding in self._embeddings(dataset))

    def _embeddings(self, dataset: Dataset) -> list[tuple[float, Embedding]]:
        weights = {"amount": self.alpha, "time": self.beta, "type": self.gamma, "unbiased": 1.0}
        embeddings = walk_embeddings(dataset, weights if self.use_embeddings else (), self.walk_settings)
        return list(zip(weights.values(), embeddings, strict=False))

    def _fuse(self, dataset: Dataset) -> Vectors:
        """Return the weighted sum of the embeddings (equation 15)."""
        weighted = [weight * embedding.vectors for weight, embedding in self._embeddings(dataset)]
        return np.sum(weighted, axis=0) if weighted else np.empty((len(dataset), 0), dtype=np.float32)

    def _represent(self, dataset: Dataset, rows: Indices) -> NDArray[Any]:
        """Return the fused embedding, joined to the BP network's hidden layer (equations 9 and 16)."""
        parts = [self._vectors(dataset, rows)]
        if self.use_features:
            weights, bias = self._layer
            parts.append(np.maximum(self._scaler.transform(_features(dataset, rows)) @ weights + bias, 0))
        return np.hstack(parts)

    def _vectors(self, dataset: Dataset, rows: Indices) -> Vectors:
        """Return each row's fused embedding, or for an unseen account the mean of its neighbours'."""
        known = self._addresses.to_frame("peer").with_row_index("owner")
        places = dataset.accounts["address"].gather(rows).replace_strict(known["peer"], known["owner"], default=None)
        is_unseen = places.is_null().to_numpy()
        vectors = self._fused[places.fill_null(0).to_numpy()]
        if is_unseen.any():
            vectors[is_unseen] = self._neighbour_shares(dataset, rows[is_unseen], known) @ self._fused
        return vectors

    def _neighbour_shares(self, dataset: Dataset, rows: Indices, known: pl.DataFrame) -> csr_array:
        """Return how much each embedded account counts towards each row.

        A neighbour that was not embedded stands for the accounts that it dealt with. A row that shares no neighbour
        with the network gets zeros, as an isolated account does.
        """
        dealings = pl.concat([known, self._dealings.join(known, on="peer", how="anti")])
        shares = dealings.select("peer", embedded="owner", share=1 / pl.len().over("peer"))
        asked = pl.DataFrame({"owner": rows}, {"owner": pl.UInt32}).with_row_index("row")
        paths = asked.join(counterparties(dataset), on="owner").join(shares, on="peer").sort("row", "embedded", "peer")
        share = paths.select(pl.col("share") / pl.col("share").sum().over("row")).to_series().to_numpy()
        return csr_array((share, (paths["row"].to_numpy(), paths["embedded"].to_numpy())), (len(rows), known.height))

    def save(self, folder: Path) -> None:
        pl.DataFrame({"address": self._addresses, "vector": self._fused}).write_parquet(folder / "embedding.parquet")
        self._dealings.write_parquet(folder / "dealings.parquet")
        save_skops([self._scaler, self._layer, self._classifier], folder)

    def restore(self, folder: Path) -> Self:
        embedding = pl.read_parquet(folder / "embedding.parquet", glob=False)
        self._addresses, self._fused = embedding["address"], embedding["vector"].to_numpy()
        dealings = folder / "dealings.parquet"  # earlier releases kept none
        no_dealings = pl.DataFrame(schema={"owner": pl.UInt32, "peer": pl.String})
        self._dealings = pl.read_parquet(dealings, glob=False) if dealings.exists() else no_dealings
        self._scaler, self._layer, self._classifier = load_skops(folder)
        return self


def _features(dataset: Dataset, rows: Indices) -> NDArray[Any]:
    return signed_log(t2a2vec_features(dataset).cast(pl.Float64).to_numpy()[rows])
