PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

.PHONY: docs demo test lint install

demo: $(INSTALLED)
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
docs: $(INSTALLED)
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/site
	@echo "Open build/site/index.html in a browser."

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "speechnorms needs Python 3.11 or later. Try: make PYTHON=python3.12 ...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
