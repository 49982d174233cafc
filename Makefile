# Each target makes the environment it needs in .venv. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
EXTRAS := ".[excel,ibis,pandas,ruptures,shap,spark,sqlalchemy]"
NEWEST := $(VENV)/newest
INSTALL_NEWEST := $(NEWEST)/bin/python -m pip install --quiet --constraint constraints-newest.txt

.PHONY: demo test test-newest lint docs bench calibrate

demo: $(VENV)/has-base
	$(BIN)/regimelens demo

test: $(VENV)/has-test $(VENV)/dbt/bin/dbt
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadgroup $(ARGS)

# These tests meet the model libraries. Spark is left to `make test`.
test-newest: $(NEWEST)/has-models
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(NEWEST)/bin/pytest -q --numprocesses 2 -k "not spark" tests/shapley $(ARGS)

lint: $(VENV)/has-test $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/shape.py

docs: $(VENV)/has-docs
	$(BIN)/mkdocs build --strict

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

calibrate: $(VENV)/has-test
	$(BIN)/python -m benchmarks.calibration $(ARGS)
	$(BIN)/python -m benchmarks.findings $(ARGS)
	$(BIN)/python -m benchmarks.accuracy $(ARGS)
	$(BIN)/python -m benchmarks.why $(ARGS)
	$(BIN)/python -m benchmarks.monitor
	$(BIN)/python -m benchmarks.segments
	$(BIN)/python -m benchmarks.incidents
	$(BIN)/python -m benchmarks.sampled
	$(BIN)/python -m benchmarks.versions

$(VENV)/has-base: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --upgrade pip
	$(INSTALL) --editable .
	touch $@

$(VENV)/dbt/bin/dbt: $(VENV)/has-base
	$(PYTHON) -m venv --without-pip $(VENV)/dbt
	$(BIN)/python -m pip --python $(VENV)/dbt install --quiet --constraint constraints.txt --group dbt
	touch $@

$(NEWEST)/has-models: pyproject.toml constraints-newest.txt
	.ci/newest-venv $(abspath $(NEWEST))
	$(INSTALL_NEWEST) --upgrade pip
	$(INSTALL_NEWEST) --editable ".[pandas,shap]" --group models
	touch $@

# The site needs none of the extras.
$(VENV)/has-docs: $(VENV)/has-base
	$(INSTALL) --group docs
	touch $@

$(VENV)/has-%: $(VENV)/has-base
	$(INSTALL) --editable $(EXTRAS) --group $*
	touch $@
