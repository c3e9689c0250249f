# Every target sets up .venv by itself. The README gives the same steps for Windows.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: train test test-ecosystem lint install speed

train: $(INSTALLED)
	$(BIN)/rainbow train celestial-rainbows --minutes 3

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile

test-ecosystem:
	bash .ci/ecosystem

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: $(INSTALLED)
	$(BIN)/pip install --quiet --group peers
	$(BIN)/python tests/benchmarks/speed.py

install: $(INSTALLED)

# PyPI's torch for Linux brings gigabytes of CUDA, so a CPU build is tried first.
TORCH := torch==2.13.0
CPU_TORCH := $(BIN)/pip install --quiet --retries 0 --timeout 10 --no-deps $(TORCH)+cpu

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	$(CPU_TORCH) 2>/dev/null || $(CPU_TORCH) --index-url https://download.pytorch.org/whl/cpu || true
	$(BIN)/pip install --quiet $(TORCH) --editable ".[dev]"
	touch $@
