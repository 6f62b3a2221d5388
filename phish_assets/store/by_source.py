"""One source's accounts as that source delivered them, untouched by richer copies from elsewhere."""

import sys
from datetime import date

from phish_assets.errors import PhishError
from phish_assets.files import scratch_folder
from phish_assets.store.derived_files import StoredDataset, save_dataset
from phish_assets.store.home import Home
from phish_assets.store.landing import landed
from phish_assets.store.load import load
from phish_assets.store.snapshots import take_snapshot


def source_dataset(home: Home, crawl_date: date, source: str, most_rows: int = sys.maxsize) -> StoredDataset:
    """Return the source's dataset. Its labels are the source's own or, if it gave none, those of the store."""
    batches = landed(home, crawl_date)
    own = [batch for batch in batches if batch.source == source]
    if not any("transactions" in batch.parts for batch in own):
        known = sorted({batch.source for batch in batches if "transactions" in batch.parts})
        raise PhishError(
            f"No transactions came from a source called {source}. The sources are: {', '.join(known) or 'none'}."
        )
    has_labels = any("labels" in batch.parts for batch in own)
    with scratch_folder(home.datasets) as scratch:
        alone = Home(scratch)
        for batch in batches:
            parts = batch.parts if batch in own else [] if has_labels else [p for p in batch.parts if p == "labels"]
            (alone.landing / batch.id).mkdir(parents=True)
            for path in [batch.folder / "batch.json", *map(batch.path, parts)]:
                (alone.landing / batch.id / path.name).symlink_to(path)
        load(alone, crawl_date)
        pooled = take_snapshot(alone, crawl_date).sample(most_rows).dataset()
        return save_dataset(pooled, home.datasets / pooled.folder.name)
