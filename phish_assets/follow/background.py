"""What the home knows of the addresses at the chain's head. A month's evidence is too much to judge for each block."""

from dataclasses import dataclass, field
from time import monotonic

import polars as pl
from polars import col

from phish_assets.chain.facts import conform
from phish_assets.clock import today
from phish_assets.engine.observing import OBSERVED
from phish_assets.engine.stored import latest_observations
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query, reading, revision

MOST_ROWS = 500  # about one address that nothing accuses, such as a router. A sample shows its good name as well
_REREAD_SECONDS = 60
_ROWS = pl.Schema({**OBSERVED, "dormant": pl.Boolean()})


@dataclass
class Background:
    """Reads landed evidence as addresses come up, and forgets it whenever the store changes."""

    home: Home
    _landed: pl.DataFrame = field(default_factory=_ROWS.to_frame)
    _read: set[str] = field(default_factory=set)
    _whole: set[str] = field(default_factory=set)
    _revision: object = None
    _has_blocks: bool = False
    _of_histories: tuple[float, pl.DataFrame] | None = None

    def recall(self, addresses: set[str], accused: set[str]) -> bool:
        """Read about these addresses, and all about the `accused` and those around them. Return whether any was new."""
        if (current := (revision(self.home), today())) != self._revision:
            self._landed, self._read, self._whole, self._revision = _ROWS.to_frame(), set(), set(), current
            self._has_blocks = query(self.home, "SELECT EXISTS (FROM screened_facts)").item()
        if not self._has_blocks:
            return False
        held, newly_accused = self._landed.height, accused - self._whole
        rows = self._fetch(addresses - self._read, newly_accused)
        around = rows.filter(col("address").is_in(newly_accused) | col("counterparty").is_in(newly_accused))
        self._fetch(mentioned(around) - self._read, set())
        return self._landed.height > held

    @property
    def evidence(self) -> pl.DataFrame:
        """What has been recalled, and the histories' evidence as it was last observed. This never waits for a night."""
        if not self._of_histories or monotonic() - self._of_histories[0] > _REREAD_SECONDS:
            observed = latest_observations(self.home)
            self._of_histories = monotonic(), conform(observed.evidence if observed else OBSERVED.to_frame(), _ROWS)
        return pl.concat([self._landed, self._of_histories[1]])

    def _fetch(self, some: set[str], whole: set[str]) -> pl.DataFrame:
        if not some and not whole:
            return _ROWS.to_frame()
        asked = pl.DataFrame({"address": [*(some | whole)]}).with_columns(whole=col("address").is_in(whole))
        with reading(self.home) as connection:
            connection.register("asked", asked.to_arrow())
            rows = conform(query(self.home, named_query("evidence_about"), day=today(), most=MOST_ROWS), _ROWS)
        self._read |= some | whole
        self._whole |= whole
        if whole and self._landed.height:
            rows_of_others = rows.join(self._landed, on=OBSERVED.names(), how="anti", nulls_equal=True)
            self._landed = pl.concat([self._landed, rows_of_others])
        else:
            self._landed = pl.concat([self._landed, rows])
        return rows


def mentioned(evidence: pl.DataFrame) -> set[str]:
    """Return the addresses whose own evidence may bear on these rows: the contract of a pull is among its details."""
    in_details = evidence["details"].str.extract_all(r"0x[0-9a-f]{40}\b").explode()
    return set(pl.concat([evidence["address"], evidence["counterparty"], in_details]).drop_nulls().unique())
