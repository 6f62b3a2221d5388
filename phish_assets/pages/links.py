"""Links to the desk and to a block explorer. Only a reader's click follows them."""

from dataclasses import dataclass

from phish_assets.alerts.settings import ReviewSettings
from phish_assets.store.home import Home


@dataclass(frozen=True)
class Links:
    site: str | None
    desk: str | None = None  # empty on the desk's own pages

    @classmethod
    def of(cls, home: Home, settings: ReviewSettings) -> "Links":
        """Return the links for a home's chain. No explorer knows the simulated one."""
        return cls(None if home.is_simulated else settings.link_url or home.chain.explorer_site, settings.desk_url)

    def page(self, address: str) -> str | None:
        """Return an account's page on the desk, or without a desk its page on the explorer."""
        return self.account(address) if self.desk is None else f"{self.desk}/accounts/{address}"

    def account(self, address: str | None) -> str | None:
        return self._explorer("address", address)

    def transaction(self, hash: str | None) -> str | None:
        return self._explorer("tx", hash)

    def _explorer(self, kind: str, key: str | None) -> str | None:
        return f"{self.site.rstrip('/')}/{kind}/{key}" if self.site and key and key.startswith("0x") else None
