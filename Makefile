PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint kafka faults bench

demo: .venv/installed
	$(BIN)/emberwatch demo

test: .venv/installed-dev
	tests/install-programs
	OPENBLAS_NUM_THREADS=1 PATH="$$PATH:$(CURDIR)/.venv/servers/usr/bin" $(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/installed
	tests/install-programs java mvn
	$(BIN)/python -m tests.kafka.cluster

faults: .venv/installed-dev
	tests/install-programs java mvn openssl
	$(BIN)/python -m tests.streams.app.chaos $(ARGS)

bench: .venv/installed-bench
	@tests/install-programs java mvn openssl
	@$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Emberwatch needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
