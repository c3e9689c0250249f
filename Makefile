# Every target sets up .venv by itself. The README gives the same steps for Windows.
PYTHON ?= python3
# Which torch a new .venv gets: cuda, cuda12 or none.
GPU ?= $(shell sh .ci/find-gpu)
ifeq ($(GPU),none)
EXTRAS := dev
else
EXTRAS := dev,$(GPU)
endif
BIN := .venv/bin
INSTALLED := .venv/.installed

# With no bytecode, every process that imports torch compiles it again, for seconds.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: train test test-ecosystem lint docs install speed

train: $(INSTALLED)
	$(BIN)/rainbow train celestial-rainbows --minutes 3

# Left to reorder, xdist would keep the files with the fewest and longest tests for the end.
test: $(INSTALLED)
	sh .ci/install-browser .venv
	$(BIN)/pytest -ra -n 2 --dist loadfile --no-loadscope-reorder

test-ecosystem:
	bash .ci/ecosystem

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/pip install --quiet --group docs
	$(BIN)/mkdocs build
	sh .ci/install-browser .venv
	$(BIN)/pytest tests/site

speed: $(INSTALLED)
	$(BIN)/pip install --quiet --group peers
	$(BIN)/python tests/benchmarks/speed.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' \
		|| { echo "This needs Python 3.11 to 3.14. Name one, as in: make PYTHON=python3.13"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	sh .ci/install-torch $(BIN)/python $(GPU)
	$(BIN)/pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@
