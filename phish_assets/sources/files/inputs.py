from phish_assets.sources.files.containers.inputs import ARCHIVE, plain_file  # noqa: F401
