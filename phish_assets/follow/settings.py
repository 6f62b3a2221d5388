"""Where the follower's events go, and how often it asks for news."""

from base64 import b64decode

from pydantic import Field, SecretStr, field_validator

from phish_assets.settings_base import PhishSettings
from phish_assets.sources.live.settings import is_url

_SHORTEST_SECRET = 24  # bytes, as Standard Webhooks asks


class FollowSettings(PhishSettings):
    event_webhook_url: SecretStr | None = None
    event_webhook_secret: SecretStr | None = None
    follow_poll_seconds: float | None = Field(None, gt=0, allow_inf_nan=False)

    @field_validator("event_webhook_url")
    @classmethod
    def _web_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not is_url(url.get_secret_value()):
            raise ValueError("it must be an http:// or https:// URL")
        return url

    @field_validator("event_webhook_secret")
    @classmethod
    def _signing_key(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret:
            digits = secret.get_secret_value().strip().removeprefix("whsec_").rstrip("=")
            try:
                size = len(b64decode(digits + "=" * (-len(digits) % 4), validate=True))
            except ValueError:
                size = 0
            if size < _SHORTEST_SECRET:
                raise ValueError(f"it must be whsec_ and then {_SHORTEST_SECRET} or more random bytes in base64")
        return secret
