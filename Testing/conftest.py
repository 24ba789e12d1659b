"""Fixtures for the whole suite. Nearly all tests run on hearts that the bundled model generates."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.runtime.progress import silent

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

DATA = Path(os.environ.get("VIRTUAL_CHIMAERA_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "remesher" in item.fixturenames:
            item.add_marker("remesher")
        if "data" in item.fixturenames:
            item.add_marker("slow")
        if "ui" in item.fixturenames:
            item.add_marker("widgets")
        if item.get_closest_marker("posix") and os.name != "posix":
            item.add_marker(pytest.mark.skip(reason="it needs POSIX"))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the public data sets are not in {DATA}; set VIRTUAL_CHIMAERA_DATA")
    return DATA


@pytest.fixture(scope="session")
def atlas():
    return vc.load_atlas()


@pytest.fixture(scope="session")
def cohort():
    return vc.load_model().generate(12, seed=7, progress=silent)


@pytest.fixture(scope="session")
def heart(cohort):
    return cohort[0]


@pytest.fixture(scope="session")
def label_maps(cohort, tmp_path_factory):
    """Five whole hearts, two pairs of ventricles and a pair of atria, in MM-WHS numbering."""
    from Testing.synthetic import write_label_map  # GPU hosts run the networks' tests without SimpleITK

    folder = tmp_path_factory.mktemp("label maps é")
    ventricles, atria = ("lv_wall", "lv_blood", "rv_blood"), ("la_blood", "ra_blood", "aorta_blood")
    for index, regions in enumerate([None] * 5 + [ventricles] * 2 + [atria]):
        write_label_map(folder / f"s{index}.nii.gz", cohort[index], regions)
    return folder


@pytest.fixture(scope="session")
def study(label_maps):
    """Shared, so tests must not change it."""
    return vc.register(label_maps, labels="mmwhs", workers=1, progress=silent)


@pytest.fixture(scope="session")
def remesher():
    pytest.importorskip("mmgpy", reason="the remesher needs numpy 2.1")
