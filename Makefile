PYTHON ?= python3
BIN := .venv/bin
# The tests run two at a time, so each gets one thread.
PYTEST = OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile

.PHONY: demo test test-oldest test-slicer check bench bench-gpu bench-solvers extension assets

demo: .venv/installed
	$(BIN)/virtual-chimaera generate -n 12 --out demo --overwrite
	@echo "Open demo/preview.png"

test: .venv/installed-dev
	$(PYTEST)
	TEST_QT=6 $(PYTEST) --dist load Testing/VirtualChimaera

PYTHON312 ?= python3.12
FLOORS = $(PYTHON312) -m Utilities.floors
# The oldest version of all that pyproject.toml admits. slicer-core brings a newer VTK, so the panel's tests are left
# to test-slicer. The remesher needs a newer numpy, so its floor comes last, for the tests that use it
# and train no network, which that torch cannot do beside that numpy.
test-oldest: BIN = .venv-oldest/bin
test-oldest:
	$(PYTHON312) -m venv .venv-oldest
	$(BIN)/python -m pip uninstall --quiet --yes mmgpy
	$(BIN)/python -m pip install --quiet $$($(FLOORS)) $$($(FLOORS) cluster) \
	  $$(grep -v -e '^#' -e slicer-core -e PyQt -e distributed requirements-test.txt) -e .
	$(PYTEST) Testing/VirtualChimaeraLib
	$(BIN)/python -m pip install --quiet $$($(FLOORS) meshing)
	$(PYTEST) -m remesher -k "not every_command" Testing/VirtualChimaeraLib

# Slicer 5.12's Python, with what it bundles.
test-slicer: BIN = .venv-slicer/bin
test-slicer:
	$(PYTHON312) -m venv .venv-slicer
	$(BIN)/python -m pip install --quiet torch numpy==2.4.6 scipy==1.17.1 SimpleITK==2.5.5 pydicom==3.0.2 \
	  "pillow==12.2.*" mmgpy -r requirements-test.txt -e .
	$(PYTEST)

# Takes two to three hours the first time, and needs the public data sets.
bench: .venv/installed-dev
	$(BIN)/python -m pip install --quiet netgen-mesher
	for name in training_step generating registration real_hearts scale panel meshing organs time_to_error; do \
	  $(BIN)/python Testing/Benchmarks/$$name.py || exit 1; \
	done
	OMP_NUM_THREADS=1 RAYON_NUM_THREADS=1 $(BIN)/python Testing/Benchmarks/registration.py peers
	$(BIN)/python Testing/Benchmarks/training_step.py --threads 2

# For a PYTHON whose PyTorch sees a GPU, after pip install pytest hypothesis torch-geometric libigl. It needs no VTK.
bench-gpu:
	$(PYTHON) -m pytest -q -k cuda Testing/VirtualChimaeraLib/networks Testing/VirtualChimaeraLib/generators
	$(PYTHON) Testing/Benchmarks/training_step.py --device cuda

bench-solvers: .venv/installed-dev
	$$([ $$(id -u) = 0 ] || echo sudo) apt-get install -y --no-install-recommends calculix-ccx openfoam
	OMP_NUM_THREADS=1 $(BIN)/python Testing/Benchmarks/solvers.py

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

.venv/installed-dev: pyproject.toml requirements-dev.txt requirements-test.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt -e .
	touch $@ .venv/installed
