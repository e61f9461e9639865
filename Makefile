PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --only-binary :all: --constraint constraints.txt

.PHONY: review serve doctor install test test-postgres test-browser test-packaging test-embeddings test-ollama lint validate-deploy check-wheels bench

review: install ## Review the shipped example
	@$(BIN)/diffjury review examples/create-user.diff --exit-zero

serve: install ## Start the App; pass flags as ARGS="--port 8080"
	@$(BIN)/diffjury serve $(ARGS)

doctor: install ## Test the set-up; pass flags as ARGS="--no-model"
	@$(BIN)/diffjury doctor $(ARGS)

install: .venv/.app

test: .venv/.test ## Needs no network, database server or browser
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

test-postgres: .venv/.test
	.ci/postgres $(BIN)/pytest -m postgres

test-browser: .venv/.browser
	.ci/chromium
	$(BIN)/pytest -m browser

test-packaging: .venv/.test
	$(BIN)/pytest -m packaging

test-embeddings: .venv/.embeddings
	$(BIN)/pytest -m embeddings

test-ollama: .venv/.test
	.ci/ollama

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

validate-deploy: .venv/validators/ready install ## Check each file in deploy/ with its own tool
	deploy/validate

check-wheels: .venv/validators/ready ## The pinned dependencies have wheels for every supported machine
	.ci/wheels

bench: .venv/.bench ## diffjury beside PR-Agent
	$(BIN)/python -m benchmarks.peer $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("diffjury needs Python 3.11 to 3.14: try make PYTHON=python3.13" if not (3, 11) <= sys.version_info < (3, 15) else 0)'
	@$(PYTHON) -m venv .venv

.venv/.app: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing diffjury into .venv" >&2
	@$(PIP) --editable .
	@touch $@

.venv/validators/ready: .ci/validators | $(BIN)/python
	.ci/validators

# Each of the other stamps stands for an extra of the same name, on top of the tests' own.
.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing diffjury[$*] into .venv" >&2
	@$(PIP) --editable '.[test,$*]'
	@touch $@ .venv/.app .venv/.test
