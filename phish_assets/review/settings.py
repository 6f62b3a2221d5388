"""How much the analyst reviews, where alerts go, and when a night looks wrong."""

from pydantic import Field, SecretStr, field_validator

from phish_assets.settings import PhishSettings
from phish_assets.sources.live.settings import is_url


class ReviewSettings(PhishSettings):
    review_budget: int = Field(25, ge=1)
    webhook_url: SecretStr | None = None
    link_url: str | None = None
    keep_reports: int = Field(30, ge=1)
    spike_factor: float = Field(3, gt=1, allow_inf_nan=False)
    score_drift_limit: float = Field(0.1, gt=0, le=1)
    feature_drift_limit: float = Field(0.25, gt=0, le=1)

    @field_validator("webhook_url", "link_url")
    @classmethod
    def _is_web_address(cls, url: SecretStr | str | None) -> SecretStr | str | None:
        if url and not is_url(url if isinstance(url, str) else url.get_secret_value()):
            raise ValueError("it must start with http:// or https:// and name a host")
        return url
