"""The settings that say which chain a home holds."""

from pydantic import Field

from phish_assets.chain.chains import Chain, chain_by_id
from phish_assets.settings_base import PhishSettings


class ChainSettings(PhishSettings):
    chain_id: int = Field(1, ge=1)
    chain_coin: str | None = Field(None, pattern=r"^[A-Za-z0-9]{1,12}$")
    block_seconds: float | None = Field(None, gt=0, allow_inf_nan=False)

    @property
    def chain(self) -> Chain:
        return chain_by_id(self.chain_id, self.chain_coin, self.block_seconds)
