"""Screens the chain's head as it grows, tells what it finds, and hands finalized blocks to the store."""
