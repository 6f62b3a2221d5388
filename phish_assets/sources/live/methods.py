"""The ways to read blocks, richest first, and what each cannot see."""

from enum import StrEnum


class Method(StrEnum):
    """What is read besides the blocks themselves."""

    receipts = "receipts"
    logs = "logs"
    calls = "calls"

    @property
    def blind_spot(self) -> str:
        """A sentence that says what was read, and what that cannot show."""
        return {
            Method.receipts: "Blocks were read with their receipts, which do not show coins that a contract passes on.",
            Method.logs: "Blocks were read with their token logs, which do not show whether a transaction without "
            "such a log failed, the gas that it used, new contracts, or coins that a contract passes on.",
            Method.calls: "Blocks were read without logs, so only call data was seen: not counterfeit tokens, tokens "
            "that a contract moves unasked, which transactions failed, new contracts, or coins that a contract passes "
            "on. A node at PHISH_RPC_URL that serves logs shows more.",
        }[self]
