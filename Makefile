# Each target makes the virtual environment it needs. Only Python 3.11+, pip and make are required.
PYTHON ?= python3
DEV := .venv/bin

.PHONY: demo test lint docs conformance libraries bench services local-model package matrix

demo: .venv-demo/ready
	.venv-demo/bin/plait campaigns demo

# Many tests start a new Python, which would compile Plait again wherever it may not write bytecode.
test: .venv/ready
	$(DEV)/python -m compileall -q src
	$(DEV)/pytest -n 2 --dist loadgroup $(ARGS)

lint: .venv/ready
	$(DEV)/ruff check
	$(DEV)/ruff format --check
	$(DEV)/mypy
	$(DEV)/lint-imports

docs: .venv/ready
	$(DEV)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs/site . site

conformance: .venv/ready
	$(DEV)/python .ci/conformance.py

libraries: .venv/ready
	$(DEV)/uv venv --quiet --allow-existing --python $(DEV)/python .venv-libraries
	$(DEV)/uv pip install --quiet --python .venv-libraries --editable . -r tests/libraries/requirements.txt
	.venv-libraries/bin/python .ci/libraries.py $(ARGS)

bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks.runtime $(ARGS)

services:
	bash .ci/services

local-model: .venv/ready
	bash .ci/local-model
	$(DEV)/pytest tests/ecosystem/local_model.py

package: .venv/ready
	bash .ci/package

matrix: .venv/ready
	bash .ci/matrix $(ARGS)

.venv/ready: EXTRAS = dev
.venv-demo/ready: EXTRAS = campaigns
.venv-bench/ready: EXTRAS = bench
%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@
