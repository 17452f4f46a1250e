PYTHON ?= $(if $(filter Windows_NT,$(OS)),py -,python)$(shell cat .python-version)
BIN := $(if $(filter Windows_NT,$(OS)),.venv/Scripts,.venv/bin)

.PHONY: demo install test

demo: install
	$(BIN)/tfdbench demo

install: .venv/installed

test: $(BIN)/tox
	$(BIN)/tox

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

$(BIN)/tox: | $(BIN)/python
	$(BIN)/python -m pip install "tox>=4.71"
