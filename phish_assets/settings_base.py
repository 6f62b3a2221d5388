"""How every group of settings is read: from the environment, and from `.env` in the working directory."""

from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from phish_assets.errors import PhishError


class PhishSettings(BaseSettings):
    """Base of every group of `PHISH_*` settings."""

    model_config = SettingsConfigDict(
        env_prefix="PHISH_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            # Pydantic's own text repeats the value, which may be a key.
            problem = error.errors()[0]
            name = "_".join(["PHISH", *map(str, problem["loc"][:1])]).upper()
            raise PhishError(f"The setting {name} is not valid: {problem['msg']}.") from None
