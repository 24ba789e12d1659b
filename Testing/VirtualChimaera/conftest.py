import os
from pathlib import Path

import pytest
import slicer

from Testing.Host.application import Application

MODULE_FOLDER = Path(__file__).parents[2] / "VirtualChimaera"


@pytest.fixture(scope="session")
def application(tmp_path_factory):
    if os.name != "posix":
        pytest.skip("the host's PythonSlicer is a POSIX shell script")
    return Application(tmp_path_factory.mktemp("slicer é"), MODULE_FOLDER)


@pytest.fixture
def app(application, tmp_path):
    """The application with an empty scene."""
    application.defaultScenePath = str(tmp_path)
    application.consents = True
    application.is_testing = False
    application.questions.clear()
    yield application
    slicer.mrmlScene.Clear(False)
    application.until_idle()
    application.widget.logic.report("")


@pytest.fixture
def ui(app):
    return app.widget.ui


@pytest.fixture
def logic(app):
    return app.widget.logic
