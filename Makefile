BIN := .venv/bin
LOWEST_PYTHON ?= 3.14
NEWEST_PYTHON ?= 3.15
VERSIONS ?= _build/versions
# On a platform that lacks a wheel, `make PIP_FLAGS=` lets pip compile that package.
PIP_FLAGS ?= --only-binary :all:

.PHONY: book test test-versions test-lowest test-newest install FORCE

# Options go in ARGS, as in: make book ARGS="--profile full"
book: .venv/installed-book
	$(BIN)/flowps book $(ARGS)

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

install: .venv/installed-dev

# Run the tests on the lowest and on the newest versions that pyproject.toml allows. uv finds or
# downloads each Python.
test-versions: test-lowest test-newest

test-lowest: RESOLUTION := lowest-direct
test-lowest: PYTHON_VERSION := $(LOWEST_PYTHON)
test-newest: RESOLUTION := highest
test-newest: PYTHON_VERSION := $(NEWEST_PYTHON)
test-lowest test-newest: test-%: install
	$(BIN)/uv venv --quiet --clear --seed --python $(PYTHON_VERSION) $(VERSIONS)/$*
	$(BIN)/uv pip install --quiet --python $(VERSIONS)/$* --resolution $(RESOLUTION) \
		--editable ".[test]"
	$(VERSIONS)/$*/bin/pytest -n 2 --dist loadfile $(ARGS)

# Each stamp file marks an installed extra. `dev` includes `test`, which includes `book`.
.venv/installed-test: INCLUDED_STAMPS := .venv/installed-book
.venv/installed-dev: INCLUDED_STAMPS := .venv/installed-book .venv/installed-test
.venv/installed-%: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable ".[$*]"
	@touch $@ $(INCLUDED_STAMPS)

# Checked on every run. `make PYTHON=/path/to/python` selects the interpreter.
.venv/pyvenv.cfg: FORCE
	@sh .ci/create-venv.sh "$(PYTHON)"
