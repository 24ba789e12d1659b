"""Installing, on first need and with consent, what Slicer does not bundle."""

import importlib
import subprocess
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import slicer
import slicer.packaging
from slicer.i18n import tr as _

from VirtualChimaeraLib import InputError

PACKAGES = ("filelock>=3.32", "libigl>=2.6.3", "loky>=3.5", "nibabel>=5.2", "openpyxl>=3.1", "threadpoolctl>=3.5")
TORCH = "torch>=2.2.2"
REMESHER = "mmgpy>=0.17"
_LEAST_NUMPY_FOR_REMESHER = (2, 1)
# Other extensions rely on Slicer's own copies of these, so pip may not change them.
_BUNDLED = ("numpy", "scipy", "vtk", "SimpleITK", "pydicom", "highdicom", "pillow")


def can_remesh() -> bool:
    """The remesher needs a newer numpy than Slicer has on macOS."""
    major, minor = metadata.version("numpy").split(".")[:2]
    return (int(major), int(minor)) >= _LEAST_NUMPY_FOR_REMESHER


def ensure_installed(*, torch: bool, remesher: bool) -> None:
    """Install the packages that every job needs, and the two large ones if they are asked for."""
    if remesher and not can_remesh():
        raise InputError(_("This needs numpy 2.1, which this Slicer lacks. Use the command line instead."))
    wanted = list(PACKAGES)
    if torch:
        wanted.append(TORCH)
    if remesher:
        wanted.append(REMESHER)
    missing = _missing(wanted)
    if not missing:
        return

    _ask_consent(missing)
    try:
        if TORCH in missing:
            _install_torch_by_extension()
        _install_by_pip(_missing(wanted))
    except subprocess.CalledProcessError as error:
        raise InputError(_("The installation failed. Check the internet connection and try again.")) from error

    if still_missing := _missing(wanted):
        message = _("{packages} could not be installed. See the Python console.")
        raise InputError(message.format(packages=", ".join(still_missing)))


def _missing(requirements: list[str]) -> list[str]:
    importlib.invalidate_caches()
    return [text for text in requirements if not slicer.packaging.pip_check(text)]


def _ask_consent(missing: list[str]) -> None:
    question = _("Virtual Chimaera needs to download and install these Python packages into Slicer:")
    paragraphs = [question, "\n".join(missing)]
    if TORCH in missing:
        paragraphs.append(_("PyTorch can take several gigabytes and some minutes."))
    if not slicer.util.confirmOkCancelDisplay("\n\n".join(paragraphs)):
        raise InputError(_("Nothing was installed. Try again and choose OK when you are ready."))


def _install_by_pip(requirements: list[str]) -> None:
    pins = []
    for name in _BUNDLED:
        for installed in metadata.distributions(name=name):
            pins.append(f"{name}=={installed.version}")
    with TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(pins), encoding="utf-8")
        slicer.packaging.pip_ensure(
            requirements, constraints=constraints, prompt_install=False, requester="Virtual Chimaera"
        )


def _install_torch_by_extension() -> None:
    """The PyTorch extension picks the build for this computer's GPU. Without it, pip takes the general one."""
    try:
        import PyTorchUtils
    except ImportError:
        return
    PyTorchUtils.PyTorchUtilsLogic().installTorch(
        askConfirmation=False, torchVersionRequirement=TORCH.removeprefix("torch")
    )
