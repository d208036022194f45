PYTHON ?= python3
BIN := .venv/bin
TEST_MODELS := .cache/models
# Many tests wait on real-time video, so more workers than CPUs finish sooner.
TEST_WORKERS ?= 4

.PHONY: install demo test test-release lint lock

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[demo]'
	touch $@

.venv/.developer: .venv/.installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Shares its networks with `make test`, unless FACESTREAM_MODELS is set. If fetching them fails, the demo runs
# on those that it has, or on the classic profile.
demo: install
	$(if $(FACESTREAM_MODELS),,$(BIN)/python scripts/fetch_test_models.py $(TEST_MODELS) || true)
	$(if $(FACESTREAM_MODELS),,FACESTREAM_MODELS=$(TEST_MODELS)) exec $(BIN)/facestream demo

test: .venv/.developer
	$(BIN)/python scripts/fetch_test_models.py $(TEST_MODELS)
	scripts/fetch_test_tools.sh .cache/tools
	$(BIN)/pytest --numprocesses=$(TEST_WORKERS) $(TESTS)

# Slow tests of whole installations: the upgrade from the released version, and the container image.
test-release:
	scripts/fetch_test_tools.sh .cache/tools --release
	$(MAKE) test TESTS=tests/release TEST_WORKERS=2

lint: .venv/.developer
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. Pins every dependency to its latest release.
lock:
	uv pip compile --quiet --universal --python-version 3.15 --upgrade --extra dev --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml
