# Each target makes the environment that it needs in .venv.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint clean base fast

demo: .venv/.core
	@$(BIN)/fold-jax predict examples/proteins.fa

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Trains a shipped model anew, and puts it in the package.
base fast: .venv/.core | data
	$(BIN)/fold-jax train --config $@ --workdir runs/$@
	cp -r runs/$@/model/. fold_jax/pretrained/$@

data: | .venv/.core
	$(BIN)/fold-jax data --out $@

.venv/.core: setup.cfg pyproject.toml
	@echo "Installing fold_jax into .venv" >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --editable . >&2
	@touch $@

.venv/.dev: .venv/.core
	$(BIN)/pip install --quiet --editable ".[dev,peers]"
	@touch $@

clean:
	rm -rf .venv build *.egg-info
