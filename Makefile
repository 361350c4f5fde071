PYTHON ?= $(firstword $(foreach name,python3.11 python3.12 python3.13 python3.14,$(shell command -v $(name))) python3)
BIN := .venv/bin
READY := .venv/.ready
TYPESCRIPT := clients/typescript
NODE_READY := $(TYPESCRIPT)/node_modules/.ready

.PHONY: setup serve test test-console typescript test-typescript lint lock

setup: $(READY)

$(READY): requirements.lock pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint requirements.lock --editable '.[dev]'
	touch $@

serve: $(READY)
	exec $(BIN)/kith serve $(ARGS)

# Reordered by their number of tests, the files of one long test would come last and leave a core idle.
test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

# Needs Chromium, on PATH or in KITH_TEST_CHROMIUM.
test-console: $(READY)
	$(BIN)/pytest tests/console $(ARGS)

$(NODE_READY): $(TYPESCRIPT)/package-lock.json
	cd $(TYPESCRIPT) && npm ci --no-audit --no-fund
	touch $@

# Builds the TypeScript client's package. This and its tests need Node and npm.
typescript: $(READY) $(NODE_READY)
	cd $(TYPESCRIPT) && npm pack

test-typescript: $(READY) $(NODE_READY)
	cd $(TYPESCRIPT) && npm run lint
	$(BIN)/pytest tests/typescript $(ARGS)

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
