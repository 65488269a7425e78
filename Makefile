PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test lint install test-tools benchmark screenshots

demo: install
	$(BIN)/rltui demo

test: lint
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# Without these, the tests of S3 and of older Rays skip.
test-tools: .tools/seaweedfs/bin/weed
	scripts/old-rays 2.9 2.37

.tools/seaweedfs/bin/weed:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/seaweedfs --channel conda-forge seaweedfs

benchmark: install
	$(BIN)/pip install --quiet --editable '.[benchmark]'
	$(BIN)/python -m benchmarks.speed

screenshots: install
	$(BIN)/python -m scripts.screenshots
