"""What the home knows of the addresses at the chain's head. A month's evidence is too much to judge for each block."""

from dataclasses import dataclass, field

import polars as pl
from polars import col

from phish_assets.chain.facts import conform
from phish_assets.clock import today
from phish_assets.engine.observing import OBSERVED
from phish_assets.engine.recall import AN_ADDRESS, RECALLED
from phish_assets.engine.stored import Observations, latest_observations
from phish_assets.frames import among
from phish_assets.store.home import Home
from phish_assets.store.warehouse import named_query, query, reading, revision

MOST_ROWS = 500  # about one address that nothing accuses, such as a router. A sample shows its good name as well


@dataclass
class Background:
    """Reads landed evidence as addresses come up, and forgets it whenever the store changes."""

    home: Home
    _landed: pl.DataFrame = field(default_factory=RECALLED.to_frame)
    _read: set[str] = field(default_factory=set)
    _whole: set[str] = field(default_factory=set)
    _sampled: set[str] = field(default_factory=set)
    _revision: object = None
    _has_blocks: bool = False
    _observed: Observations | None = None
    _of_histories: pl.DataFrame = field(default_factory=RECALLED.to_frame)
    _renewals: int = 0

    def renew(self) -> int:
        """Notice changes to the store and to the histories' evidence, and count them. This never waits for a night."""
        if (current := (revision(self.home), today())) != self._revision:
            self._has_blocks = query(self.home, "SELECT EXISTS (FROM screened_facts)").item()
            self._landed, self._revision = RECALLED.to_frame(), current
            self._read, self._whole, self._sampled = set(), set(), set()
            self._renewals += 1
        if (observed := latest_observations(self.home)) is not self._observed:
            self._of_histories = conform(observed.evidence if observed else OBSERVED.to_frame(), RECALLED)
            self._observed, self._renewals = observed, self._renewals + 1
        return self._renewals

    def recall(self, addresses: set[str], accused: set[str]) -> bool:
        """Read about these addresses, and all about the `accused` and those around them. Return whether any was new."""
        if self._revision is None:
            self.renew()
        if not self._has_blocks:
            return False
        held, newly_accused = self._landed.height, accused - self._whole
        rows = self._fetch(addresses - self._read, newly_accused)
        around = rows.filter(col("address").is_in(newly_accused) | col("counterparty").is_in(newly_accused))
        self._fetch(mentioned(around) - self._read, set())
        return self._landed.height > held

    def accused_by(self, claims: pl.DataFrame) -> set[str]:
        """Return whom to read whole for these claims. A minor one needs that only if it rests on a sample."""
        return set(claims.filter(~col("minor") | among("address", self._sampled))["address"])

    @property
    def evidence(self) -> pl.DataFrame:
        """What has been recalled, and the histories' evidence as it was last observed."""
        return pl.concat([self._landed, self._of_histories])

    def _fetch(self, some: set[str], whole: set[str]) -> pl.DataFrame:
        if not some and not whole:
            return RECALLED.to_frame()
        asked = pl.DataFrame({"address": [*(some | whole)]}).with_columns(whole=col("address").is_in(whole))
        with reading(self.home) as connection:
            connection.register("asked", asked.to_arrow())
            found = query(self.home, named_query("evidence_about"), day=today(), most=MOST_ROWS)
        rows = conform(found, RECALLED)
        self._sampled |= set(found.filter("sampled")["address"])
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
    in_details = evidence["details"].str.extract_all(AN_ADDRESS).explode()
    return set(pl.concat([evidence["address"], evidence["counterparty"], in_details]).drop_nulls().unique())
