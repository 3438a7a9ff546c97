PYTHON ?= python3
BIN := .venv/bin
# pip would compile every module to bytecode, on one core. The demo needs few of them, and Python keeps those.
PIP := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
unexport PYTHONDONTWRITEBYTECODE
# llama.cpp is compiled once, with the settings in llama-targets.cmake.
export CMAKE_ARGS += -DLLAVA_BUILD=OFF -DCMAKE_PROJECT_llama_cpp_INCLUDE='$(CURDIR)/llama-targets.cmake'
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell getconf _NPROCESSORS_ONLN)
# Only an OpenBLAS that is built on OpenMP shares its threads with llama.cpp. Any other would fight it for the cores.
ifneq ($(findstring USE_OPENMP=1,$(shell pkg-config --variable=openblas_config openblas 2>/dev/null)),)
CMAKE_ARGS += -DGGML_BLAS=ON -DGGML_BLAS_VENDOR=OpenBLAS
endif

.PHONY: install demo lint check test wheel keywords

install: .venv/installed

# On Linux, PyPI's torch brings gigabytes of CUDA. Without a GPU, take the build for CPUs: from where pip already
# looks, or else from PyTorch's own index.
TORCH_FOR_CPUS := $(shell grep ^torch== constraints.txt)+cpu
.venv/created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then \
		$(PIP) --no-deps $(TORCH_FOR_CPUS) 2>/dev/null || \
		$(PIP) --no-deps $(TORCH_FOR_CPUS) --index-url https://download.pytorch.org/whl/cpu; \
	fi
	touch $@

.venv/demo: pyproject.toml | .venv/created
	@echo "Installing. This takes a minute or two."
	$(PIP) --editable ".[hf]"
	touch $@

.venv/installed: pyproject.toml | .venv/created
	@echo "Installing. The first time, this compiles llama.cpp, which takes 4 to 12 minutes."
	$(PIP) --editable ".[hf,local,embed,ray]" --group dev
	$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib || true  # some files are for other Pythons
	touch .venv/demo $@

demo: .venv/demo
	$(BIN)/uncttp demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Each core has a process of tests, so more threads would only wait for each other.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# Every method, and a little of every other part.
QUICK := methods extensions selectors cli test_layout.py runs/test_formats.py reports/test_verdicts.py \
	serving/test_batching.py labelling/test_checks.py data/test_reading.py data/test_splits.py engine/test_prices.py \
	$(addprefix classifiers/test_,choosing.py stored.py using.py predicting.py) \
	$(addprefix probing/test_,parse.py prompts.py probe.py) $(addprefix engine/local/test_,chat.py dispatch.py tree.py)

check: lint
	$(PYTEST) -m "not model" $(addprefix tests/,$(QUICK))

test: lint
	$(PYTEST)

# Builds the wheel, installs it with no extras outside the checkout, and tries it there.
wheel: install
	rm -rf dist
	$(BIN)/python -m build
	$(BIN)/python tests/check_install.py dist/*.whl

# After an option is added or changed.
keywords: install
	$(BIN)/python scripts/keywords.py
