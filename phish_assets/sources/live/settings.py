"""Which live sources to use, and how hard. Light to import: commands read this before they know if they need HTTP."""

import re
from datetime import timedelta
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import SettingsConfigDict

from phish_assets.chain_settings import ChainSettings

_LIST_ENTRY = re.compile(r"([\w.-]+)\s*=\s*(\S.*)")


class LiveSettings(ChainSettings):
    """URLs are secrets too, since some services put the key in the path."""

    model_config = SettingsConfigDict(hide_input_in_errors=True)

    explorer_url: SecretStr | None = None
    explorer_api_key: SecretStr | None = None
    explorer_calls_per_second: float = Field(3, gt=0, allow_inf_nan=False)
    explorer_calls_per_day: int | None = Field(None, ge=1)

    rpc_url: SecretStr | None = None
    rpc_calls_per_second: float | None = Field(None, gt=0, allow_inf_nan=False)
    rpc_calls_per_day: int | None = Field(None, ge=1)

    label_lists: SecretStr | None = None

    max_account_transactions: int = Field(20_000, ge=1)
    normal_samples_per_night: int = Field(500, ge=0)
    candidates_per_night: int = Field(500, ge=0)
    candidate_min_senders: int = Field(3, ge=1)
    scan_blocks_per_night: int | None = Field(None, ge=0)
    scan_method: Literal["auto", "receipts", "logs", "calls"] = "auto"

    request_timeout_seconds: float = Field(60, gt=0)  # Etherscan takes 30 s to say that a query is too large
    retry_seconds: float = Field(1, ge=0)
    crawl_save_seconds: float = Field(600, ge=0)

    @field_validator("explorer_url", "rpc_url")
    @classmethod
    def _web_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not is_url(url.get_secret_value()):
            raise ValueError("it must be an http:// or https:// URL")
        return url

    @field_validator("label_lists")
    @classmethod
    def _named_lists(cls, text: SecretStr | None) -> SecretStr | None:
        _parse_lists(text)
        return text

    @property
    def has_explorer(self) -> bool:
        return bool(self.explorer_url or self.explorer_api_key)

    @property
    def any_source(self) -> bool:
        return self.has_explorer or bool(self.rpc_url or self.label_lists)

    @property
    def explorer_key(self) -> str:
        return self.explorer_api_key.get_secret_value().strip() if self.explorer_api_key else ""

    @property
    def explorer_address(self) -> str:
        """The configured URL, else that of the service which issued the key."""
        if self.explorer_url:
            return self.explorer_url.get_secret_value()
        if self.explorer_key.startswith("proapi_"):
            return f"https://api.blockscout.com/{self.chain_id}/api"
        return "https://api.etherscan.io/v2/api" if self.explorer_key else ""

    @property
    def explorer_budget(self) -> int:
        """Calls a day. The defaults are the free plans'."""
        hosted_blockscout = urlsplit(self.explorer_address).hostname == "api.blockscout.com"
        return self.explorer_calls_per_day or (5_000 if hosted_blockscout else 100_000)

    @property
    def node_address(self) -> str:
        return self.rpc_url.get_secret_value() if self.rpc_url else ""

    @property
    def node_is_local(self) -> bool:
        return urlsplit(self.node_address).hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def node_rate(self) -> float:
        """Calls a second. The default fits Infura's free plan, unless the node is on this machine."""
        return self.rpc_calls_per_second or (2_000 if self.node_is_local else 6)

    @property
    def node_budget(self) -> int:
        """Calls a day. The default fits Infura's free plan, unless the node is on this machine."""
        return self.rpc_calls_per_day or (100_000_000 if self.node_is_local else 35_000)

    @property
    def scan_limit(self) -> int:
        """The most blocks that one night scans. Without a node, turning discovery off turns the scan off."""
        if not self.rpc_url and not (self.has_explorer and self.candidates_per_night):
            return 0
        three_days = self.chain.blocks_in(timedelta(days=3))
        return three_days if self.scan_blocks_per_night is None else self.scan_blocks_per_night

    @property
    def lists(self) -> dict[str, str]:
        """Each label list's URL or path, by name."""
        return _parse_lists(self.label_lists)


def is_url(text: str) -> bool:
    return re.fullmatch(r"https?://([^\s/?#@]+@)?([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?([/?]\S*)?", text, re.I) is not None


def _parse_lists(text: SecretStr | None) -> dict[str, str]:
    lists: dict[str, str] = {}
    entries = re.split(r"[,\n]", text.get_secret_value()) if text else []
    for number, entry in enumerate(filter(None, map(str.strip, entries)), 1):
        named = _LIST_ENTRY.fullmatch(entry)
        if not named:
            raise ValueError(f"entry {number} must read NAME=URL or NAME=PATH")
        if named[1] in lists:
            raise ValueError(f"two lists are named {named[1]}")
        lists[named[1]] = named[2]
    return lists
