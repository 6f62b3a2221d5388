# Only Python 3.11 has DGL, and so the graph networks.
PYTHON ?= $(shell for name in python3.11 python3.12 python3.13 python3; do $$name -c "" 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-all lint benchmarks

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "phish_assets needs Python 3.11 or newer. Install it, or set PYTHON."; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/phish demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

test-all: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: install
	@test -d "$(DATA)" || { echo "Set DATA to the folder of real data."; exit 1; }
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/commands.py "$(DATA)/xblock.tar.xz" "$(DATA)/crawl-2022" "$(DATA)/crawl-2025"
	$(BIN)/python benchmarks/scoring_speed.py "$(DATA)"
	$(BIN)/python benchmarks/import_speed.py
	$(BIN)/python benchmarks/hub.py
	$(BIN)/python benchmarks/one_answer.py "$(DATA)"
	$(BIN)/python benchmarks/cluster.py "$(DATA)/crawl-2022"
	$(BIN)/python benchmarks/screening_speed.py "$(DATA)" 10
	$(BIN)/python benchmarks/desk_speed.py "$(DATA)/crawl-2022" --night
	kept=$$(mktemp -d) && $(BIN)/python benchmarks/scale.py "$(DATA)/crawl-2022" --model behaviour --keep $$kept \
		&& $(BIN)/python benchmarks/investigation.py speed $$kept/1 $$kept/10 && rm -r $$kept
