PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# The tests start hundreds of commands, and each would compile dolab's modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint types bench

demo: .venv/.demo
	$(BIN)/dolab demo -o demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy has to see the checkout under its import name, so it runs beside a link of that name.
types: .venv/.dev
	mkdir -p .typecheck && ln -sfn .. .typecheck/dolab
	cd .typecheck && ../$(BIN)/mypy --config-file ../pyproject.toml \
		-m dolab $(foreach part,core scm simulators datasets evaluators cli,-p dolab.$(part))

bench: .venv/.bench
	set -e; for script in benchmarks/bench_*.py; do $(BIN)/python $$script; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[hf]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/.demo

.venv/.bench: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[bench]'
	touch $@ .venv/.dev .venv/.demo
