PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test test-databases lint bench docs constraints

demo: $(INSTALLED)
	@mkdir -p build
	$(BIN)/assay profile examples/customers.csv -o build/profile.html
	$(BIN)/assay check examples/customers.csv -o build/check.html
	$(BIN)/assay run examples/cleanse.yaml --set out=../build
	$(BIN)/python examples/console/fill.py

# Tests often wait for a server, so one more process than there are cores keeps the cores busy.
test: $(INSTALLED)
	$(BIN)/pytest -q -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --maxprocesses 4

# Trino, Firebird and ClickHouse are heavy, and Firebird's driver cannot share an environment with Spark.
TRINO := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/assay-tests/trino-434
export TRINO_HOME ?= $(TRINO)/opt/trino-server
test-databases: build/databases/.installed $(TRINO_HOME)
	build/databases/bin/pytest -q --databases $$(grep -rlE '(trino|firebird|clickhouse)["),]' --include='test_*.py' tests)

build/databases/.installed: $(INSTALLED)
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(@D)
	grep -vE '^(protobuf|python-dateutil)==' constraints.txt | $(BIN)/uv pip install -q --python $(@D)/bin/python -c - \
		-e '.[all]' --group databases
	@touch $@

# Given the package's address, micromamba installs no Java with it, which conda-forge lacks for some processors.
$(TRINO)/opt/trino-server:
	micromamba create -q -y -p $(TRINO) "$$(micromamba search --json -c conda-forge trino-server=434 | \
		$(PYTHON) -c 'import json, sys; print(json.load(sys.stdin)["result"]["pkgs"][0]["url"])')"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) build/peers/splink build/peers/dlt build/peers/soda build/peers/diff
	for name in profiles json_readers checks keys jobs load batch console hub spark accuracy; do \
		$(BIN)/python benchmarks/$$name.py || exit; done
	$(BIN)/python benchmarks/profiles.py --scale 10 --memory 4GB
	$(BIN)/python benchmarks/rules.py --soda build/peers/soda/bin/soda
	$(BIN)/python benchmarks/diff.py --peers build/peers/diff/bin
	$(BIN)/python benchmarks/match.py --splink build/peers/splink/bin/python
	$(BIN)/python benchmarks/ingest.py build/peers/dlt/bin/python
	$(BIN)/python benchmarks/ingest.py build/peers/dlt/bin/python --large

PEER_splink := splink
PEER_diff := datacompy 'reladiff[postgresql]'
PEER_soda := soda-duckdb soda-postgres
PEER_dlt := 'dlt[deltalake,sql_database,filesystem]' connectorx 'psycopg[binary]'
build/peers/%: | $(INSTALLED)
	$(BIN)/uv venv -q --clear --python $(BIN)/python $@
	$(BIN)/uv pip install -q --compile-bytecode --python $@/bin/python $(PEER_$*) || { rm -r $@; exit 1; }

docs: $(INSTALLED)
	$(BIN)/python -c 'from assay.jobs.manual import markdown; print(markdown(), end="")' > docs/steps.md
	$(BIN)/python -c 'from assay.quality.rules.file import json_schema; print(json_schema(), end="")' > docs/rules.schema.json
	$(BIN)/python -c 'import pathlib; from assay.compat.datacleaner.listings import markdown; \
		page = pathlib.Path("docs/datacleaner.md"); page.write_text(page.read_text().split("### ")[0] + markdown())'

constraints: $(INSTALLED)
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --all-extras --group dev --no-header --no-annotate \
		pyproject.toml -o constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -c constraints.txt -e '.[all,spark]' --group dev
	$(BIN)/python -m compileall -q src
	@touch $@
