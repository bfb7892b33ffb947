# Needs Python, git and make. Everything else is installed into .venv when it is first wanted.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: help bench check demo test lint generate

help:
	@echo "make demo      play the main job on a throw-away Gitea (ARGS=--keep stays up)"
	@echo "make check     lint, the tests that need no server, and one real hire"
	@echo "make test      run every test (ARGS goes to pytest)"
	@echo "make lint      check style, types and layers"
	@echo "make bench     measure the speed targets (ARGS names some of them)"
	@echo "make generate  rewrite the files that are made from the code"

demo: .venv/.runtime
	@$(BIN)/policybot demo $(ARGS)

check: lint
	$(BIN)/pytest -n 2 --dist loadgroup -m "not server or smoke" $(ARGS)

# Four workers keep two cores busy: the tests often wait for a server's queue or clock.
test: .venv/.dev
	$(BIN)/pytest -n 4 --dist loadgroup $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m bench $(ARGS)

generate: .venv/.dev
	$(BIN)/python scripts/generate.py

# pip is the last thing that venv makes, so an attempt that failed half-way is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "policybot needs Python 3.11 or newer, and $(PYTHON) is not. Name one: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; \
		exit 2; }
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing policybot into .venv"
	@$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing policybot and its development tools into .venv"
	@$(INSTALL) --editable '.[dev]'
	@touch .venv/.runtime $@
