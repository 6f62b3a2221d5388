"""The papers' baselines that put a plain classifier on an embedding."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from phish_assets.embeddings.graph2vec import graph2vec_embedding
from phish_assets.embeddings.skipgram import walk_embedding
from phish_assets.embeddings.spectral import spectral_embedding
from phish_assets.embeddings.timed import Embedding
from phish_assets.features.activity import activity
from phish_assets.features.flows import Floats, Indices
from phish_assets.models.classifiers import new_classifier, phishing_scores
from phish_assets.models.estimator import Estimator
from phish_assets.models.walks import WalkEstimator
from phish_assets.store.dataset import Dataset


@dataclass(kw_only=True)
class EmbeddingClassifier(Estimator):
    classifier: str = "random_forest"

    scores_new_accounts: ClassVar[bool] = False

    @abstractmethod
    def embedding(self, dataset: Dataset) -> Embedding: ...

    def embedding_seconds(self, dataset: Dataset) -> float:
        return self.embedding(dataset).seconds

    def fit(self, dataset: Dataset, rows: Indices) -> Self:
        vectors = self.embedding(dataset).vectors[rows]
        self._classifier = new_classifier(self.classifier, self.seed).fit(vectors, dataset.is_phishing[rows])
        return self

    def predict(self, dataset: Dataset, rows: Indices) -> Floats:
        return phishing_scores(self._classifier, self.embedding(dataset).vectors[rows])


@dataclass(kw_only=True)
class WalkClassifier(WalkEstimator, EmbeddingClassifier):
    """DeepWalk as it stands; node2vec with `p` and `q`; trans2vec, or one of T2A2vec's walks, by `strategy`."""

    strategy: str = "unbiased"

    def embedding(self, dataset: Dataset) -> Embedding:
        return walk_embedding(dataset, self.strategy, self.walk_settings)


@dataclass(kw_only=True)
class Line(EmbeddingClassifier):
    dimensions: int = 64
    samples_per_node: int = 100
    literal: bool = False

    def embedding(self, dataset: Dataset) -> Embedding:
        from phish_assets.embeddings.line import line_embedding

        return line_embedding(dataset, self.dimensions, self.samples_per_node, self.literal)


@dataclass(kw_only=True)
class WholeGraphClassifier(EmbeddingClassifier):
    """`method` is sf or graph2vec; `graph` is atgraph or homogeneous."""

    method: str
    graph: str = "atgraph"
    dimensions: int = 128
    literal: bool = False

    def embedding(self, dataset: Dataset) -> Embedding:
        if self.method == "sf":
            return spectral_embedding(dataset, self.graph, self.dimensions)
        return graph2vec_embedding(dataset, self.graph, self.dimensions, self.literal)


@dataclass(kw_only=True)
class DateAlone(EmbeddingClassifier):
    """No detector: it sees only when an account first appeared, and shows how much of a result that explains."""

    def embedding(self, dataset: Dataset) -> Embedding:
        return Embedding(activity(dataset).select("first").fill_null(0).to_numpy().astype("float32"), 0.0)
