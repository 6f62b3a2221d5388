PYTHON ?= python3.11
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test lint benchmarks

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@command -v $(PYTHON) >/dev/null || { echo "phish_assets needs Python 3.11. Install it, or set PYTHON."; exit 1; }
	@test "$$(uname -sm)" = "Linux x86_64" || { echo "phish_assets runs on Linux on x86_64 only."; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/phish demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: install
	@test -d "$(DATA)" || { echo "Set DATA to the folder with xblock.tar.xz, crawl-2022 and crawl-2025."; exit 1; }
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/commands.py "$(DATA)/xblock.tar.xz"
	$(BIN)/python benchmarks/commands.py "$(DATA)/xblock.tar.xz" "$(DATA)/crawl-2022" "$(DATA)/crawl-2025"
	$(BIN)/python benchmarks/scoring_speed.py "$(DATA)/crawl-2022/transactions.parquet"
	$(BIN)/python benchmarks/import_speed.py
	$(BIN)/python benchmarks/hub.py
	$(BIN)/python benchmarks/cluster.py "$(DATA)/crawl-2022"
	$(BIN)/python benchmarks/scale.py "$(DATA)/crawl-2022"
