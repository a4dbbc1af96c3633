# Needs only Python 3.11 or later and make. Each target builds the environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Local copies of the data, in place of the downloads: make paper ACS=csv_pca.zip BANK=bank.zip
DATA = $(if $(ACS),--acs "$(ACS)") $(if $(BANK),--bank "$(BANK)")
DEMO_DATA = $(if $(ACS),dataset=acs "dataset.path=$(ACS)",dataset=adult)

.PHONY: help install demo figures paper compare bench test

help:
	@echo "make demo      draw Figure 5 on Adult, offline; with ACS=FILE, on the paper's data"
	@echo "make figures   draw figures and tables from the runs in results/runs/ [ARGS=]"
	@echo "make paper     run the paper's whole grid and check its claims   [ACS= BANK= ARGS=]"
	@echo "make compare   set guarded beside fairlearn, OxonFair, error-parity [ACS= BANK= ARGS=]"
	@echo "make bench     measure time and memory                           [ACS= BANK= ARGS=]"
	@echo "make test      lint, type-check and test"
	@echo "make install   only build $(VENV), which holds the alphafair command"

install: $(VENV)/.base

demo: $(VENV)/.base
	$(BIN)/alphafair run -m $(DEMO_DATA) wrapper=conservative,audacious \
		criterion=cvar,eoo,sp overwrite=true
	$(BIN)/alphafair plot results/runs

figures: $(VENV)/.base
	@if [ -z "$$(find results/runs -name run.json 2>/dev/null)" ]; then $(MAKE) demo; \
	else $(BIN)/alphafair plot results/runs $(ARGS); fi

paper: $(VENV)/.base
	$(BIN)/python -m scripts.paper $(DATA) $(ARGS)

compare: $(VENV)/.bench
	$(BIN)/python -m scripts.compare $(DATA) $(ARGS)

bench: $(VENV)/.bench
	$(BIN)/python -m scripts.bench $(DATA) $(ARGS)

test: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# --no-compile halves an install, so Python must be free to cache what it compiles.
unexport PYTHONDONTWRITEBYTECODE
$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	@touch $@

$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	@touch $@ $(VENV)/.base
