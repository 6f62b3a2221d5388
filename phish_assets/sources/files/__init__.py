"""Reads the exports and lists that users bring, into the shapes of `facts`."""

from phish_assets.sources.files.addresses import parse_address, parse_addresses, read_addresses
from phish_assets.sources.files.api_rows import facts_from_api_rows
from phish_assets.sources.files.containers.inputs import ARCHIVE
from phish_assets.sources.files.errors import BadInput
from phish_assets.sources.files.lists.own_labels import read_statements
from phish_assets.sources.files.lists.statements import SANCTION
from phish_assets.sources.files.options import Options
from phish_assets.sources.files.reader import Pieces, read_frame, read_label_list, read_paths, read_pieces
from phish_assets.sources.files.reading import Reading
from phish_assets.sources.files.report import FileReport, problems

__all__ = [
    "ARCHIVE",
    "SANCTION",
    "BadInput",
    "FileReport",
    "Options",
    "Pieces",
    "Reading",
    "facts_from_api_rows",
    "parse_address",
    "parse_addresses",
    "problems",
    "read_addresses",
    "read_frame",
    "read_label_list",
    "read_paths",
    "read_pieces",
    "read_statements",
]
