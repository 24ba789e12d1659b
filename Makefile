PYTHON ?= python3
DEV_PYTHON ?= python$(shell cat .python-version)
# Slicer 5.12 has Python 3.12. The variable lets pyenv find it despite .python-version.
SLICER_PYTHON ?= PYENV_VERSION=3.12 python3.12
BIN := .venv/bin
SLICER_BIN := .venv-slicer/bin
# The tests run two at a time, so each gets one thread.
PYTEST = OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile
SLICER_PYTEST = OMP_NUM_THREADS=1 $(SLICER_BIN)/python -m pytest -q -n 2 --dist loadfile

.PHONY: demo test test-all test-oldest test-slicer check docs bench bench-gpu bench-solvers extension assets

demo: .venv-demo/installed
	.venv-demo/bin/virtual-chimaera generate -n 12 --out demo --overwrite
	@echo "Open demo/preview.png"

# The quick tests.
test: .venv/installed .venv-slicer/installed
	$(PYTEST) -m "not slow" --ignore Testing/VirtualChimaera
	$(SLICER_PYTEST) -m "not slow" Testing/VirtualChimaera

test-all: test
	$(PYTEST) --dist load -m slow --ignore Testing/VirtualChimaera
	$(SLICER_PYTEST) --dist load -m slow Testing/VirtualChimaera
	TEST_QT=6 $(SLICER_PYTEST) --dist load -m "widgets and not remesher" Testing/VirtualChimaera

FLOORS = $(SLICER_PYTHON) -m Utilities.floors
# The oldest version of all that pyproject.toml admits. slicer-core brings a newer VTK, so the panel's tests are left
# to test-slicer. The remesher needs a newer numpy, so its floor comes last, for the tests that use it
# and train no network, which that torch cannot do beside that numpy.
test-oldest: BIN = .venv-oldest/bin
test-oldest:
	$(SLICER_PYTHON) -m venv .venv-oldest
	$(BIN)/python -m pip uninstall --quiet --yes mmgpy
	$(BIN)/python -m pip install --quiet $$($(FLOORS)) $$($(FLOORS) cluster notebook) -r requirements-test.txt -e .
	$(PYTEST) Testing/VirtualChimaeraLib
	$(BIN)/python -m pip install --quiet $$($(FLOORS) meshing)
	$(PYTEST) -m remesher -k "not every_command" Testing/VirtualChimaeraLib

# The library's tests too, on what Slicer bundles.
test-slicer: .venv-slicer/installed
	$(SLICER_PYTEST)

# Takes two to three hours the first time, and needs the public data sets.
bench: .venv/installed .venv-slicer/installed
	$(BIN)/python -m pip install --quiet netgen-mesher
	for name in training_step generating registration wrong_inputs real_hearts scale meshing organs time_to_error; do \
	  $(BIN)/python Testing/Benchmarks/$$name.py || exit 1; \
	done
	$(SLICER_BIN)/python Testing/Benchmarks/panel.py
	OMP_NUM_THREADS=1 RAYON_NUM_THREADS=1 $(BIN)/python Testing/Benchmarks/registration.py peers
	$(BIN)/python Testing/Benchmarks/training_step.py --threads 2

# For a PYTHON whose PyTorch sees a GPU, after pip install pytest hypothesis torch-geometric libigl. It needs no VTK.
bench-gpu:
	$(PYTHON) -m pytest -q -k cuda Testing/VirtualChimaeraLib/models/test_networks.py Testing/VirtualChimaeraLib/models/test_generators.py
	$(PYTHON) Testing/Benchmarks/training_step.py --device cuda

bench-solvers: .venv/installed
	$$([ $$(id -u) = 0 ] || echo sudo) apt-get install -y --no-install-recommends calculix-ccx openfoam
	OMP_NUM_THREADS=1 $(BIN)/python Testing/Benchmarks/solvers.py

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Builds the manual into site/, and fails on a broken link, image or anchor. MkDocs formats signatures with ruff.
docs: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m mkdocs build

extension:
	$(PYTHON) -m Utilities.build_extension dist $(SLICER_REVISION)

# Rebuilds everything that ships from the data of Rodero et al.: make assets RODERO=path/to/rodero2021
ASSETS := VirtualChimaeraLib/assets
NOTE := This model knows 19 healthy adults (Rodero et al. 2021, CT, end-diastole) and no one else.
assets: .venv/installed
	rm -rf build/study
	$(BIN)/virtual-chimaera atlas "$(RODERO)/mean.vtp" "$(RODERO)/points" --labels rodero --out $(ASSETS)/heart_atlas.npz --overwrite
	$(BIN)/virtual-chimaera register "$(RODERO)/labels" --labels mmwhs --out build/study
	$(BIN)/virtual-chimaera train build/study --note "$(NOTE)" --out $(ASSETS)/models/tapered --overwrite
	for name in independent dependent; do \
	  $(BIN)/virtual-chimaera train build/study --generator $$name --note "$(NOTE)" --out $(ASSETS)/models/$$name --overwrite || exit 1; \
	done
	$(BIN)/python -m Utilities.make_samples

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet -e .
	touch $@

.venv/installed: pyproject.toml requirements-dev.txt requirements-test.txt
	$(DEV_PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt -e .
	touch $@

.venv-slicer/installed: pyproject.toml requirements-slicer.txt requirements-test.txt
	$(SLICER_PYTHON) -m venv .venv-slicer
	$(SLICER_BIN)/python -m pip install --quiet -r requirements-slicer.txt -e .
	touch $@
