PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
ifndef DEMO
DEMO := outputs/demo-$(shell date +%Y%m%d-%H%M%S)
endif

.PHONY: install demo test format benchmarks

install: .venv/.installed

.venv/.installed: pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/python train.py experiment=classifier data=synthetic budget=demo output_dir="$(DEMO)/classifier"
	$(BIN)/python train.py experiment=pcnet data=synthetic data.split=calibration budget=demo budget.steps=300 \
		recognizer=trained recognizer.weights="$(DEMO)/classifier" output_dir="$(DEMO)/pcnet"
	$(BIN)/python train.py experiment=confidence data=synthetic data.split=calibration \
		confidence.steps=200 confidence.copies=1 confidence.cameras=2 \
		recognizer=trained recognizer.weights="$(DEMO)/classifier" output_dir="$(DEMO)/confidence"
	$(BIN)/python evaluate.py data=synthetic data.split=test verifier="$(DEMO)/confidence/verifier" \
		pcnet="$(DEMO)/pcnet/pcnet.safetensors" output_dir="$(DEMO)/evaluation"
	$(BIN)/python -c 'from faceuq.datamodules.synthetic import write_search_example; write_search_example("$(DEMO)")'
	$(BIN)/faceuq enrol "$(DEMO)/people" --verifier "$(DEMO)/confidence/verifier" --gallery "$(DEMO)/people.gallery"
	$(BIN)/faceuq search "$(DEMO)/probe" --verifier "$(DEMO)/confidence/verifier" --gallery "$(DEMO)/people.gallery"

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

benchmarks: install
	$(BIN)/python -m benchmarks
