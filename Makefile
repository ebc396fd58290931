# Every target sets up what it needs in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check
KERNELS := $(shell find engine/kernels -name '*.pyx' -o -name '*.h')
# These frameworks are tested in environments of their own, since MindSpore needs an older NumPy.
APART := mindspore paddle
PRINT_DEPENDENCIES := import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	print(*project["dependencies"], sep="\n")
# Free-threaded Python would otherwise hide the warnings of worker threads from `pytest.warns`.
export PYTHON_CONTEXT_AWARE_WARNINGS := 0
# Packages are installed uncompiled. Many images set this, and then each of the hundreds of
# processes that the tests start would compile NumPy or PyTorch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all $(addprefix test-,$(APART)) lint api properties fuzz stress clean

demo: $(VENV)/has-feedline
	@$(BIN)/python examples/digits.py

test: $(VENV)/has-tests
	$(BIN)/pytest -q -n auto --ignore tests/integration

# The frameworks, their trainers, S3 and Ray, each against the real thing on loopback.
test-all: $(VENV)/has-integrations $(addprefix test-,$(APART))
	$(BIN)/pytest -q tests/integration $(addprefix --ignore tests/integration/,$(APART))

$(addprefix test-,$(APART)): test-%: $(VENV)-%/has-framework
	$(VENV)-$*/bin/pytest -q tests/integration/$*

lint: $(VENV)/has-tests build/typing/feedline
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p feedline.schema -p feedline.engine -p feedline.dataset

# The API reference in docs/api, from the docstrings.
api: $(VENV)/has-tests
	$(BIN)/python -m docs.api.generate

# The engine against the reference interpreter, on 20,000 random pipelines.
properties: $(VENV)/has-tests
	FEEDLINE_EXAMPLES=20000 $(BIN)/pytest -q -n auto --timeout 0 tests/reference

fuzz: $(VENV)/has-tests
	for script in tests/fuzz/run_*.sh; do PATH="$(abspath $(BIN)):$$PATH" sh $$script || exit; done

# The worker tests, 20 times over, while other processes keep every CPU busy.
stress: $(VENV)/has-tests
	$(BIN)/python -m tests.stress

clean:
	rm -rf $(VENV) $(addprefix $(VENV)-,$(APART)) build dist engine/kernels/*.so

$(BIN)/python:
	@$(PYTHON) -m venv $(VENV)

$(VENV)/has-feedline: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	@echo "Installing Feedline in $(VENV) and compiling its kernels, which takes about a minute."
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/has-tests: $(VENV)/has-feedline
	$(INSTALL) "pip>=25.1"
	$(INSTALL) --group test --group lint
	touch $@

$(VENV)/has-integrations: $(VENV)/has-tests
	$(INSTALL) --group integration
	touch $@

# Feedline comes from the checkout, with the kernels that the main environment has compiled there.
$(VENV)-%/has-framework: $(VENV)/has-tests | build/typing/feedline
	$(PYTHON) -m venv --without-pip $(@D)
	$(BIN)/python -c '$(PRINT_DEPENDENCIES)' > $(@D)/requirements.txt
	$(BIN)/python -m pip --python $(@D) install --quiet --no-compile --group $* -r $(@D)/requirements.txt
	for site in $(@D)/lib/*/site-packages; do echo '$(CURDIR)/build/typing' > $$site/feedline.pth; done
	touch $@

# mypy finds packages by their folders' names, and ours install under one namespace.
build/typing/feedline:
	mkdir -p $@
	for folder in schema engine dataset; do ln -s ../../../$$folder $@/$$folder; done
