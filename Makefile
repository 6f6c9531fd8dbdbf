PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Compiled bytecode makes every start of Keras several times as fast.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs

demo: .venv/installed
	$(BIN)/kst transfer pong --steps 250000 -o runs/demo

# Tests marked `backends` run again on Keras's other two backends. JAX's mostly wait for its compiler.
test: .venv/installed-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2
	OPENBLAS_NUM_THREADS=1 JAX_DISABLE_MOST_OPTIMIZATIONS=1 KERAS_BACKEND=jax $(BIN)/pytest -q -n 2 -m backends
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 KERAS_BACKEND=torch $(BIN)/pytest -q -n 2 -m backends

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed-test
	$(BIN)/mkdocs build --strict --quiet

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-test: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@ .venv/installed
