"""Links to a block explorer's pages. Only a reader's click follows them."""

from dataclasses import dataclass

from phish_assets.review.settings import ReviewSettings
from phish_assets.store.home import Home


@dataclass(frozen=True)
class Links:
    site: str | None

    @classmethod
    def of(cls, home: Home, settings: ReviewSettings) -> "Links":
        """Return the links for a home's chain. No explorer knows the simulated one."""
        return cls(None if home.is_simulated else settings.link_url or home.chain.explorer_site)

    def account(self, address: str | None) -> str | None:
        return self._page("address", address)

    def transaction(self, hash: str | None) -> str | None:
        return self._page("tx", hash)

    def _page(self, kind: str, key: str | None) -> str | None:
        return f"{self.site.rstrip('/')}/{kind}/{key}" if self.site and key and key.startswith("0x") else None
