PYTHON ?= python3
BIN := .venv/bin
DATA ?= data
OUT ?= out

.PHONY: demo test lint pictures model

$(BIN)/.installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@

# The synthetic sample, or with VIDEO=path a recording of your own. The shell reads the path, so it may hold anything.
demo: export ATB_VIDEO := $(value VIDEO)
demo: $(BIN)/.installed
ifdef VIDEO
	$(BIN)/atb segment "$$ATB_VIDEO" -o "$(OUT)" --format csv
else
	$(BIN)/atb demo -o "$(OUT)"
endif

test: $(BIN)/.installed
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(BIN)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The pictures in docs/images, after a change to the bundled model or to the drawing. Needs Chromium.
pictures: $(BIN)/.installed
	ATB_DOC_IMAGES=docs/images ATB_REQUIRE_BROWSER=1 $(BIN)/pytest -q tests/plotting/test_tutorial.py \
		tests/review/test_page.py::test_the_demo_can_be_reviewed_as_the_manual_shows

# The bundled model. The test sentences are left out by default. bfloat16 needs a CPU that has it: see docs/training.md.
PRECISION ?= mixed_bfloat16
model: $(BIN)/.installed
	$(BIN)/atb train "$(DATA)/spire-masks" "$(DATA)/spire-contours" -o runs/compact --resume \
		--synthetic 800 --epochs 14 --steps 1000 --patience 0 --precision $(PRECISION)
