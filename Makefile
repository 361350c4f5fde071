PYTHON ?= python3.11
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup serve test test-console lint lock

setup: $(READY)

$(READY): requirements.lock pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint requirements.lock --editable '.[dev]'
	touch $@

serve: $(READY)
	exec $(BIN)/kith serve $(ARGS)

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# Needs Chromium, on PATH or in KITH_TEST_CHROMIUM.
test-console: $(READY)
	$(BIN)/pytest tests/console $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins the newest versions that pyproject.toml allows.
lock:
	rm -rf .venv-lock
	$(PYTHON) -m venv .venv-lock
	.venv-lock/bin/python -m pip install --quiet --editable '.[dev]'
	.venv-lock/bin/python -m pip freeze --exclude-editable > requirements.lock
	rm -rf .venv-lock
