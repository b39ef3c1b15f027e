PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

export TEXPIPE_STORE ?= $(CURDIR)/storage/store

.PHONY: demo papers test test-slow test-deep test-generic lint accuracy-short accuracy bench pin

demo: .venv/base
	$(BIN)/texpipe demo
	$(BIN)/texpipe report texpipe:demo --out storage/output/demo.html

papers: .venv/base
	$(BIN)/python flows/papers.py storage/output/papers $(ONLY)

test: .venv/dev
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

test-slow: .venv/dev
	$(BIN)/pytest -q -rs -m slow --numprocesses 2 --dist loadfile

# The kernels assume no instruction set.
test-generic: .venv/dev
	NUMBA_CPU_NAME=generic $(BIN)/pytest -q --numprocesses 2 --dist loadfile \
		$(addprefix tests/test_,$(addsuffix .py,jets textons nrs lstm covariance baselines maps))

test-deep: .venv/dev .venv/deep
	$(BIN)/pytest -q -m deep

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

accuracy-short: .venv/dev
	$(BIN)/pytest -q -rs -m accuracy

accuracy: .venv/dev .venv/deep
	$(BIN)/python -m benchmarks.accuracy $(ONLY)

bench: .venv/dev .venv/bench
	$(BIN)/python -m benchmarks $(ONLY)

pin: .venv/dev
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/deep: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[deep]" torch==2.13.0
	touch $@

.venv/dev .venv/bench: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$(@F)]"
	touch $@ .venv/base
