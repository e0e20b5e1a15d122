# make demo                      set up, simulate a study, run it and print where the report is
# make test                      set up, then run every check
# make run CONFIG=study.yaml     bring a study up to date; any stage works in the place of `run`
# make rerun CONFIG=study.yaml   redo every stage
# make bench                     time every command beside the outside routes

PYTHON ?= python3
VENV ?= .venv
CONFIG ?= study.yaml
# More options for polilean, such as ARGS="-j 4 --set model.lambda=0.5".
ARGS ?=
DEMO := data/demo

BIN := $(VENV)/bin
COMMANDS := run ingest events sentiment build scale solve analyze report evaluate status
.PHONY: demo install $(COMMANDS) timme rerun test lint browser bench

demo: $(VENV)/.base
	test -f $(DEMO)/study.yaml || $(BIN)/polilean simulate $(DEMO)
	$(BIN)/polilean run -c $(DEMO)/study.yaml $(ARGS)

install: $(VENV)/.base

$(COMMANDS): $(VENV)/.base
timme: $(VENV)/.extra-timme
$(COMMANDS) timme:
	$(BIN)/polilean $@ -c "$(CONFIG)" $(ARGS)

rerun: $(VENV)/.base
	$(BIN)/polilean run --force -c "$(CONFIG)" $(ARGS)

test: lint browser
	$(BIN)/pytest -n 2 --dist worksteal

lint: $(VENV)/.extra-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The report's test needs Chromium. Where it cannot be installed, that test is skipped and says so.
browser:
	@command -v chromium >/dev/null || [ "$$(id -u)" != 0 ] || ! command -v apt-get >/dev/null \
		|| (apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium)

bench: $(VENV)/.extra-bench
	$(BIN)/python benchmarks/all.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.extra-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@ $(VENV)/.base
