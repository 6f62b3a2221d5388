"""Which alerts the analyst is looking at, and in what order. It travels in the query string."""

from datetime import date
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import polars as pl
from pydantic import BaseModel, BeforeValidator, Field

from phish_assets.alerts.queue import PIECE, VIEWS, Queue

Status = Literal[
    "open", "new", "changed", "cleared", "unsure", "confirmed", "dismissed", "listed", "services", "planted", "all"
]
_Blank = BeforeValidator(lambda text: text or None)  # a form sends a choice that is left open as empty text
_SORTED_BY = {"amount": "stake", "activity": "last_active"}


class Selection(BaseModel):
    status: Status = Field("open", description="`open` is what needs review: new, changed and unchanged alerts.")
    night: Annotated[date | None, _Blank] = Field(None, description="With the lists of then. Default: the newest.")
    kind: Annotated[str | None, _Blank] = Field(None, description="Such as `approval_theft`.")
    campaign: Annotated[str | None, _Blank] = None
    sort: Literal["rank", "amount", "activity"] = "rank"
    group: Literal["campaign", "none"] = Field("campaign", description="Whether a campaign's alerts stay together.")
    page: int = Field(1, ge=1)

    @property
    def is_grouped(self) -> bool:
        return self.group == "campaign" and not self.campaign

    def of_any_status(self, queue: Queue) -> pl.DataFrame:
        alerts = queue.alerts.filter(campaign=self.campaign) if self.campaign else queue.alerts
        return alerts.filter(pl.col("kinds").list.contains(self.kind)) if self.kind else alerts

    def alerts(self, queue: Queue) -> pl.DataFrame:
        alerts = self.of_any_status(queue).filter(VIEWS[self.status])
        if self.sort in _SORTED_BY:
            alerts = alerts.sort(_SORTED_BY[self.sort], descending=True, nulls_last=True, maintain_order=True)
        elif not self.is_grouped:
            alerts = alerts.sort("merit")
        if self.is_grouped:
            alerts = alerts.with_row_index("place").sort(pl.col("place").min().over(PIECE), "place").drop("place")
        return alerts

    def url(self, path: str = "/", **changes: Any) -> str:
        query = urlencode(self.model_copy(update=changes).model_dump(exclude_defaults=True))
        return f"{path}?{query}" if query else path

    def account_url(self, address: str) -> str:
        """Return the address of an account's page, from which the review goes on through this selection."""
        return self.url(f"/accounts/{address}")
