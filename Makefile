# Needs only Python 3.11 or later and make. Each target builds the environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Local copies of the data, in place of the downloads: make paper ACS=csv_pca.zip BANK=bank.zip
DATA = $(if $(ACS),--acs "$(ACS)") $(if $(BANK),--bank "$(BANK)")
DEMO_DATA = $(if $(ACS),dataset=acs "dataset.path=$(ACS)",dataset=adult)

.PHONY: help install demo figures paper compare bench test lint pytest

help:
	@echo "make demo      draw Figure 5 on Adult, offline; with ACS=FILE, on the paper's data"
	@echo "make figures   draw figures and tables from the runs in results/runs/ [ARGS=]"
	@echo "make paper     run the paper's whole grid and check its claims   [ACS= BANK= ARGS=]"
	@echo "make compare   rank all methods, offline; files add datasets     [ACS= BANK= COMPAS= ARGS=]"
	@echo "make bench     measure time and memory                           [ACS= ARGS=]"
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

# Few people under 25 have a high income, so those datasets are cut at 40.
adult_KEYS = "dataset.groups=[sex],[race],[age:40]"
german_KEYS = "dataset.groups=[sex],[age]"
compas_KEYS = "dataset.groups=[sex],[race],[age]" "dataset.path=$(COMPAS)"
bank_KEYS = "dataset.groups=[age]" "dataset.path=$(BANK)"
acs_KEYS = $(adult_KEYS) "dataset.path=$(ACS)"
COMPARED = adult german $(if $(COMPAS),compas) $(if $(BANK),bank) $(if $(ACS),acs)
SWEEP = $(BIN)/alphafair run +experiment=compare
OURS = wrapper=scorecard,guarded
RUNS = results/compare-runs

compare: $(COMPARED:%=compare-%) compare-fronts
	$(BIN)/alphafair plot $(RUNS)/ranks --output results/figures/ranks --width 5.5

# Blind runs cost three times as much, so they take one black box.
compare-%: $(VENV)/.compare
	$(SWEEP) output=$(RUNS)/ranks dataset=$* $($*_KEYS) $(ARGS)
	$(SWEEP) output=$(RUNS)/ranks dataset=$* $($*_KEYS) $(OURS) blackbox=hgb wrapper.blind=true $(ARGS)

compare-fronts: $(VENV)/.compare
	$(SWEEP) output=$(RUNS)/fronts $(OURS) blackbox=rf criterion=selection_rate \
		criterion.tolerance=0.005,0.02,0.05,0.1 $(ARGS)
	$(BIN)/alphafair plot $(RUNS)/fronts --output results/figures/fronts --width 5.5

bench: $(VENV)/.bench
	$(BIN)/python -m scripts.bench $(if $(ACS),--acs "$(ACS)") $(ARGS)

# Side by side, since mypy alone would leave all cores but one idle.
test: $(VENV)/.test
	@$(MAKE) --no-print-directory -j2 lint pytest

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

pytest: $(VENV)/.test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# --no-compile halves an install, so Python must be free to cache what it compiles.
unexport PYTHONDONTWRITEBYTECODE
$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	@touch $@

$(VENV)/.test $(VENV)/.bench $(VENV)/.compare: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	@touch $@ $(VENV)/.base
