PYTHON ?= python3
BIN := .venv/bin
# llama.cpp is compiled once, with the settings in llama-targets.cmake.
export CMAKE_ARGS += -DLLAVA_BUILD=OFF -DCMAKE_PROJECT_llama_cpp_INCLUDE='$(CURDIR)/llama-targets.cmake'
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell getconf _NPROCESSORS_ONLN)

.PHONY: install demo test wheel keywords

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	@echo "Installing. The first time, this compiles llama.cpp, which takes 4 to 12 minutes."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[local,embed,ray]" --group dev
	touch $@

demo: install
	$(BIN)/uncttp demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# Builds the wheel, installs it with no extras outside the checkout, and tries it there.
wheel: install
	rm -rf dist
	$(BIN)/python -m build
	$(BIN)/python tests/check_install.py dist/*.whl

# After an option is added or changed.
keywords: install
	$(BIN)/python scripts/keywords.py
