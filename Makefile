PYTHON ?= python3
BIN := .venv/bin
DATA ?= data
OUT ?= out

.PHONY: demo test lint model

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

# The bundled model. The test sentences are left out by default. bfloat16 needs a CPU that has it: see docs/training.md.
PRECISION ?= mixed_bfloat16
model: $(BIN)/.installed
	$(BIN)/atb train "$(DATA)/spire-masks" "$(DATA)/spire-contours" -o runs/compact --resume \
		--synthetic 800 --epochs 14 --steps 1000 --patience 0 --precision $(PRECISION)
