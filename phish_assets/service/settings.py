"""Where the service listens, and its limits."""

from ipaddress import ip_address

from pydantic import Field, SecretStr

from phish_assets.settings_base import PhishSettings


class ServiceSettings(PhishSettings):
    serve_host: str = "127.0.0.1"
    serve_port: int = Field(8600, ge=1, le=65535)
    api_key: SecretStr | None = Field(None, min_length=16)
    serve_body_mb: int = Field(5, ge=1)
    serve_requests_per_second: float = Field(500, gt=0, allow_inf_nan=False)
    serve_stale_hours: float = Field(36, gt=0)
    serve_stale_head_seconds: float | None = Field(None, gt=0)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
