# Every target sets up .venv first. Choose the torch with, say, `make demo TORCH=torch==2.13.0`.
PYTHON ?= python3
TORCH ?= torch
WORKERS ?= 2
ONE_THREAD := OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 NUMBA_NUM_THREADS=1
BIN := .venv/bin
CPU_TORCH := torch --index-url https://download.pytorch.org/whl/cpu

.PHONY: demo test lint lab explorers gpu docs FORCE

demo: .venv/installed
	$(BIN)/python examples/demo.py

# A worker for each core, on one thread, is faster than one worker on all. A file's tests share their fixtures.
test: lint .venv/ipywidgets-7
	$(ONE_THREAD) $(BIN)/python -m tools.lessons --workers $(WORKERS)
	$(ONE_THREAD) $(BIN)/pytest -n $(WORKERS) --dist loadfile --durations 20

lint: .venv/installed-dev
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

# Served from here, so that the chapters' links reach docs/. tools/lab has them open as pages, not as text.
lab: .venv/installed-lab
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.app_settings_dir=tools/lab nbs/index.ipynb

explorers: .venv/installed-dev
	$(BIN)/python -m tools.explorers

# Everything that needs a GPU to be measured. It writes its figures into docs/benchmarks/gpu.md.
gpu: .venv/installed-dev
	$(BIN)/python -m benchmarks.gpu; status=$$?; $(BIN)/python -m benchmarks.tables docs/benchmarks/gpu.md; exit $$status

docs: .venv/installed-dev
	@command -v quarto >/dev/null || { echo "The site needs Quarto on PATH: see docs/contributing.md."; exit 1; }
	$(BIN)/nbdev-docs

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# This file changes only when TORCH does, so a new choice is installed and an old one costs nothing.
.venv/torch: FORCE | $(BIN)/python
	@if [ ! -e $@ ] && [ "$(TORCH)" = torch ] && [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then \
		echo "No NVIDIA GPU was found, and plain torch installs about 5 GB, mostly for one. To avoid that, press Ctrl-C and run:"; \
		echo '    make $(MAKECMDGOALS) TORCH="$(CPU_TORCH)"'; \
		[ ! -t 1 ] || sleep 10; fi
	@if [ "$$(cat $@ 2>/dev/null)" != "$(TORCH)" ]; then $(BIN)/pip install $(foreach word,$(TORCH),"$(word)") && echo "$(TORCH)" > $@; fi

.venv/installed: settings.ini pyproject.toml .venv/torch
	$(BIN)/pip install -e .
	@touch $@

.venv/installed-%: settings.ini pyproject.toml .venv/torch
	$(BIN)/pip install -e ".[$*]"
	@touch $@

# Colab's version, in a folder that only tests/test_uploads.py puts on a kernel's path.
.venv/ipywidgets-7: | $(BIN)/python
	$(BIN)/pip install --no-deps --target $@ ipywidgets==7.7.1 ipython_genutils
