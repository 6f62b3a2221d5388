"""The case file: one page on one incident, which needs nothing else and is fit to print."""

from importlib.metadata import version

from phish_assets.detectors.registry import detectors, version_of
from phish_assets.investigation.case import build_case
from phish_assets.investigation.provenance import given_files, landed_files
from phish_assets.investigation.tracing import HOPS, Fetch, is_hash, parse_subject
from phish_assets.pages.flows import trace_diagram
from phish_assets.pages.links import Links
from phish_assets.pages.rendering import render
from phish_assets.sources.files import Reading
from phish_assets.store.home import Home

MOST_ROWS = 20  # a longer table goes to the end, so that what to do stays on the first pages


def case_page(
    home: Home, subject: str, reading: Reading | None = None, *, hops: int = HOPS, fetch: Fetch | None = None
) -> str:
    """Return the page on a hash or an address, from a reading of files or else from the store."""
    case = build_case(home, parse_subject(subject), reading.facts if reading else None, hops, fetch)
    files = given_files(file.name for file in reading.files if not file.problem) if reading else []
    found = case.trace
    has_one_start = found and found.hops.filter(hop=1)["from_address"].n_unique() == 1
    return render(
        "case.html",
        case=case,
        is_transaction=is_hash(case.subject),
        flow=trace_diagram(found, home.chain) if found and has_one_start else None,
        hops=hops,
        most_rows=MOST_ROWS,
        sources=[*files, *landed_files(home, case.addresses, case.losses["hash"].drop_nulls().to_list())],
        release=version("phish_assets"),
        versions={kind: version_of(detector) for kind, detector in detectors().items()},
        chain=home.chain,
        coin=home.chain.coin,
        is_simulated=home.is_simulated,
        links=Links(None if home.is_simulated else home.chain.explorer_site),
    )
