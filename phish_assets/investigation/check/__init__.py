"""Checks what a wallet is asked to sign, before it signs. `checking` is the way in."""
