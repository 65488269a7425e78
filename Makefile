PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test test-fast lint install test-tools benchmark screenshots

demo: .venv/base
	$(BIN)/rltui demo

test: install lint
	$(BIN)/pytest

# The tests that need no Ray, torch or S3 server, without the slow ones.
test-fast: .venv/light
	$(BIN)/pytest --quiet --numprocesses auto -m "not ray and not s3 and not slow"

lint: .venv/light
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/light: .venv/base
	$(BIN)/pip install --quiet --editable '.[plot,s3,parquet,test,lint]'
	touch $@

.venv/installed: .venv/light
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
