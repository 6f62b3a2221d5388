"""Who reviews how much, where alerts go, how the desk is reached, and when a night looks wrong."""

import getpass
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from phish_assets.settings_base import PhishSettings
from phish_assets.sources.live.settings import is_url


class ReviewSettings(PhishSettings):
    review_budget: int = Field(25, ge=1)
    analyst: str | None = None
    webhook_url: SecretStr | None = None
    link_url: str | None = None
    keep_reports: int = Field(30, ge=1)
    spike_factor: float = Field(3, gt=1, allow_inf_nan=False)
    score_drift_limit: float = Field(0.1, gt=0, le=1)
    feature_drift_limit: float = Field(0.25, gt=0, le=1)
    desk_port: int = Field(8000, ge=1, le=65535)
    desk_url: str | None = None
    desk_user_header: str | None = Field(None, pattern=r"^[A-Za-z0-9-]+$")
    desk_upload_mb: int = Field(100, ge=1)

    @field_validator("webhook_url", "link_url", "desk_url")
    @classmethod
    def _is_web_address(cls, url: SecretStr | str | None) -> SecretStr | str | None:
        if url and not is_url(url if isinstance(url, str) else url.get_secret_value()):
            raise ValueError("it must start with http:// or https:// and name a host")
        return url

    @field_validator("desk_url")
    @classmethod
    def _is_origin(cls, url: str | None) -> str | None:
        if url and ((parts := urlsplit(url)).path.strip("/") or parts.query or parts.username):
            raise ValueError("the desk needs a host of its own, such as https://desk.example.org, without a path")
        return url and url.rstrip("/").lower()

    @property
    def author(self) -> str | None:
        """The name that signs labels: the configured one, or else the login name if the system has one."""
        try:
            return self.analyst or getpass.getuser()
        except (KeyError, OSError):  # a container's user need not have a name
            return None
