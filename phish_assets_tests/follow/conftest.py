from phish_assets_tests.crawl.conftest import chain, configure, empty_store, node, serve  # noqa: F401
