"""Runs the detectors over whole blocks, piece by piece, with the same findings however the blocks are cut.

Each piece is boiled down to a `digest`, anywhere and in any order. `keeping` judges digests together with a `window`
of recent payments and stores the evidence, from which `kept` reads findings. `scan` does it all for files.
"""
