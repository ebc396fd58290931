# Every target sets up what it needs in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet
KERNELS := $(shell find engine/kernels -name '*.pyx' -o -name '*.h')

.PHONY: demo test test-all lint properties fuzz stress clean

demo: $(VENV)/has-feedline
	$(BIN)/python examples/digits.py

test: $(VENV)/has-tests
	$(BIN)/pytest -q -n auto --ignore tests/integration

# PyTorch, JAX, torchrun, S3 and Ray, each against the real thing on loopback.
test-all: $(VENV)/has-integrations
	$(BIN)/pytest -q tests/integration

lint: $(VENV)/has-tests build/typing/feedline
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p feedline.schema -p feedline.engine -p feedline.dataset

# The engine against the reference interpreter, on 20,000 random pipelines.
properties: $(VENV)/has-tests
	FEEDLINE_EXAMPLES=20000 $(BIN)/pytest -q -n auto --timeout 0 tests/reference

fuzz: $(VENV)/has-tests
	for script in tests/fuzz/run_*.sh; do PATH="$(abspath $(BIN)):$$PATH" sh $$script || exit; done

# The worker tests, 20 times over, while other processes keep every CPU busy.
stress: $(VENV)/has-tests
	$(BIN)/python -m tests.stress

clean:
	rm -rf $(VENV) build dist engine/kernels/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) "pip>=25.1"

$(VENV)/has-feedline: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/has-tests: $(VENV)/has-feedline
	$(INSTALL) --group test --group lint
	touch $@

$(VENV)/has-integrations: $(VENV)/has-tests
	$(INSTALL) --group integration
	touch $@

# mypy finds packages by their folders' names, and ours install under one namespace.
build/typing/feedline:
	mkdir -p $@
	for folder in schema engine dataset; do ln -s ../../../$$folder $@/$$folder; done
