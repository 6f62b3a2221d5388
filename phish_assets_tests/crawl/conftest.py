import shutil
from contextlib import ExitStack, closing

import pytest

from phish_assets.store.home import Home
from phish_assets.store.warehouse import query
from phish_assets_tests.crawl.servers import KEY, LocalExplorer, LocalNode, TinyChain


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """A migrated store. Copying it is quicker than making one."""
    home = Home(tmp_path_factory.mktemp("empty"))
    query(home, "SELECT 1")
    return home.root


@pytest.fixture
def serve():
    """Takes a server, and stops it after the test."""
    with ExitStack() as stack:
        yield lambda server: stack.enter_context(closing(server))


@pytest.fixture
def configure(monkeypatch):
    def set_variables(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"PHISH_{name.upper()}", str(value))

    set_variables(retry_seconds=0.001)
    return set_variables


@pytest.fixture
def chain():
    return TinyChain()


@pytest.fixture
def explorer(home, empty_store, serve, configure, chain):
    """The configured explorer. Sampling and discovery are off until a test turns them on."""
    shutil.copytree(empty_store, home.root, dirs_exist_ok=True)
    server = serve(LocalExplorer(chain))
    configure(explorer_url=f"{server.url}/v2/api", explorer_api_key=KEY, explorer_calls_per_second=2_000)
    configure(normal_samples_per_night=0, candidates_per_night=0)
    return server


@pytest.fixture
def node(serve, configure, chain):
    server = serve(LocalNode(chain))
    configure(rpc_url=f"{server.url}/v3/{KEY}", rpc_calls_per_second=5_000)
    return server
