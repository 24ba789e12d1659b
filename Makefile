PYTHON ?= python3
BIN := .venv/bin
# The tests run two at a time, so each gets one thread.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile

.PHONY: demo test check extension assets

demo: .venv/installed
	$(BIN)/virtual-chimaera generate -n 12 --out demo --overwrite
	@echo "Open demo/preview.png"

test: .venv/installed-dev
	$(PYTEST)
	TEST_QT=6 $(PYTEST) Testing/VirtualChimaera

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

extension:
	$(PYTHON) -m Utilities.build_extension dist $(SLICER_REVISION)

# Rebuilds everything that ships from the data of Rodero et al.: make assets RODERO=path/to/rodero2021
ASSETS := VirtualChimaeraLib/assets
NOTE := This model knows 19 healthy adults (Rodero et al. 2021, CT, end-diastole) and no one else.
assets: .venv/installed-dev
	rm -rf build/study
	$(BIN)/virtual-chimaera atlas "$(RODERO)/mean.vtp" "$(RODERO)/points" --labels rodero --out $(ASSETS)/heart_atlas.npz --overwrite
	$(BIN)/virtual-chimaera register "$(RODERO)/labels" --labels mmwhs --out build/study
	$(BIN)/virtual-chimaera train build/study --note "$(NOTE)" --out $(ASSETS)/models/tapered --overwrite
	for name in independent dependent; do \
	  $(BIN)/virtual-chimaera train build/study --generator $$name --note "$(NOTE)" --out $(ASSETS)/models/$$name --overwrite || exit 1; \
	done
	$(BIN)/python -m Utilities.make_samples

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c requirements-dev.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt -e .
	touch $@ .venv/installed
