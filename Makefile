PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
# On an older Mac, pip would otherwise try to compile a release that has no wheel for it.
PIP_INSTALL := $(BIN)/pip install --quiet --prefer-binary
LOWEST := build/lowest

.PHONY: docs demo test lint install python lock platforms test-lowest

demo: $(INSTALLED)-plain
	$(BIN)/speechnorms demo

# Five processes share two cores, since three of them mostly wait for a browser to record.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 5 --dist worksteal $(PYTEST_ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every page is read again, because Sphinx cannot see a change in the code that a page comes from.
docs: $(INSTALLED)-docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/site
	@echo "Open build/site/index.html in a browser."

install: $(INSTALLED)

$(INSTALLED): pyproject.toml | python
	$(PIP_INSTALL) --editable '.[dev]'
	touch $@ $@-docs $@-plain

$(INSTALLED)-docs: pyproject.toml | python
	$(PIP_INSTALL) --editable '.[docs]'
	touch $@ $(INSTALLED)-plain

$(INSTALLED)-plain: pyproject.toml | python
	$(PIP_INSTALL) --editable .
	touch $@

python:
	@test -x $(BIN)/pip || { $(PYTHON) deploy/check_python.py && $(PYTHON) -m venv $(VENV); }

# The targets below are for maintainers. docs/installing.md says when to run each.
$(BIN)/uv: | python
	$(PIP_INSTALL) uv

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra cluster --extra mturk --universal \
		--python-version 3.11 --fork-strategy fewest --generate-hashes --no-annotate \
		--custom-compile-command 'make lock' --output-file deploy/requirements.txt $(UV_ARGS)

platforms: $(BIN)/uv
	$(BIN)/python deploy/check_platforms.py $(BIN)/uv

# Only what users install is held to its lower bounds. The tools of `dev` come on top of that.
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python 3.11 $(LOWEST)
	$(BIN)/uv pip compile --quiet pyproject.toml --python $(LOWEST) --resolution lowest-direct \
		--only-binary :all: --extra cluster --extra dask --extra engines --extra syntax \
		> $(LOWEST)/lowest.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) -r $(LOWEST)/lowest.txt --editable '.[dev]'
	$(LOWEST)/bin/pytest --numprocesses auto --ignore tests/collector/browser $(PYTEST_ARGS)
