BIN := .venv/bin
CORPORA ?= corpora
VERSIONS ?= 14 15 18
PYTEST := $(BIN)/python -m pytest -n auto --dist worksteal
# Prefix of a command that needs PostgreSQL with plpython3u and NumPy.
WITH_POSTGRES := config=$$(scripts/setup.sh postgres) && PG_CONFIG=$$config

.PHONY: demo test matrix lint lint-python lint-sql lint-types bench postgres pgbouncer

demo: .venv/with-package
	@$(WITH_POSTGRES) $(BIN)/pg-bayes demo $(if $(FILE),"$$FILE")

test: lint pgbouncer
	@scripts/browser.sh
	$(WITH_POSTGRES) $(PYTEST) $(TESTS)

# Runs the tests on each of VERSIONS. pg_upgrade is tested from the first version to each.
matrix: .venv/with-dev pgbouncer
	@scripts/browser.sh
	@old=$$(scripts/setup.sh version $(firstword $(VERSIONS))) || exit; \
	for version in $(VERSIONS); do \
		echo "PostgreSQL $$version"; \
		config=$$(scripts/setup.sh version $$version) && \
		PG_CONFIG=$$config OLD_PG_CONFIG=$$old $(PYTEST) $(TESTS) || failed="$$failed $$version"; \
	done; \
	test -z "$$failed" || { echo "Failed on PostgreSQL$$failed"; exit 1; }

lint: .venv/with-dev
	@$(MAKE) --no-print-directory --jobs 3 --keep-going lint-sql lint-types lint-python

lint-python:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

lint-sql:
	$(BIN)/sqlfluff lint --processes 0 --disable-progress-bar sql

lint-types:
	$(BIN)/mypy

# docs/benchmarks.md lists the PARTS and OPTIONS.
bench: .venv/with-bench
	@scripts/setup.sh baselines
	@$(WITH_POSTGRES) $(BIN)/python -m benchmarks "$(CORPORA)" $(PARTS) $(OPTIONS)

postgres: .venv/with-package
	@scripts/setup.sh postgres

pgbouncer: .venv/with-package
	@scripts/setup.sh pgbouncer

.venv/with-package: pyproject.toml .python-version
	@test -x $(BIN)/pip -a -x $(BIN)/python$$(cat .python-version) || scripts/setup.sh python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/with-dev: .venv/with-package
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@

.venv/with-bench: .venv/with-dev
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	@touch $@
