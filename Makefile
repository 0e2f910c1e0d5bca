PYTHON ?= python3

.PHONY: demo test lint images notebooks bench

demo: .venv-demo/ready
	.venv-demo/bin/moc demo

test: .venv/ready
	.venv/bin/pytest -n auto --dist loadfile

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The models' threads wait on each other when another program holds a core.
notebooks: .venv/ready
	OMP_NUM_THREADS=1 PATH="$(CURDIR)/.venv/bin:$$PATH" jupyter execute $(ARGS) notebooks/*.ipynb

images: .venv/ready
	OMP_NUM_THREADS=1 .venv/bin/python docs/draw_images.py

bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks $(ARGS)

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable ".[test,lint,notebooks]"
	touch $@

# NICE pins releases of NumPy and pandas that it does not need.
.venv-bench/ready: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --editable ".[bench]"
	.venv-bench/bin/pip install --quiet --no-deps NICEx
	touch $@
