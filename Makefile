PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark docs

demo: .venv/.base
	$(BIN)/lobule demo

test: lint
	sh scripts/install_system_packages.sh
	sh scripts/install_mongod.sh
	sh scripts/install_fhir_schema.sh
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile
	$(BIN)/python scripts/check_install.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.dev
	$(BIN)/python -m benchmarks

docs: .venv/.dev
	$(BIN)/python scripts/write_reference.py
	$(BIN)/mkdocs build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet torch==2.13.0 --editable ".[dev]"
	$(BIN)/python -m compileall -q src
	touch $@ .venv/.base
