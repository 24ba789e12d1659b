"""Installing, on first need and with consent, what Slicer does not bundle."""

import importlib
import platform
import subprocess
import sys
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
_REQUESTER = "Virtual Chimaera"

# Other extensions rely on Slicer's own copies of these, so pip may not change them.
_BUNDLED = ("numpy", "scipy", "vtk", "SimpleITK", "pydicom", "highdicom", "pillow")

# The last PyTorch for Intel Macs needs an older numpy than Slicer's. The pair goes into a folder that only workers see.
_TORCH_APART = ("torch==2.2.2", "numpy==1.26.4")


def _is_intel_mac() -> bool:
    """Slicer for macOS is an Intel program, on Apple's own processors too."""
    return sys.platform == "darwin" and platform.machine() == "x86_64"


def can_remesh() -> bool:
    return not _is_intel_mac()


def folders_for_worker(*, torch: bool) -> list[str]:
    """Those that must come before Slicer's own packages."""
    return [str(_folder_apart())] if torch and _is_intel_mac() else []


def _folder_apart() -> Path:
    settings_folder = Path(slicer.app.slicerUserSettingsFilePath).parent
    return settings_folder / f"VirtualChimaera-torch-py{sys.version_info.major}.{sys.version_info.minor}"


def ensure_installed(*, torch: bool, remesher: bool) -> None:
    """Install the packages that every job needs, and the two large ones if they are asked for."""
    if remesher and not can_remesh():
        raise InputError(_("This needs the remesher, which has no build for Slicer on macOS. Use the command line."))
    wanted = list(PACKAGES)
    if torch and not _is_intel_mac():
        wanted.append(TORCH)
    if remesher:
        wanted.append(REMESHER)
    missing = _missing(wanted)
    missing_apart = list(_TORCH_APART) if torch and _is_intel_mac() and not _has_torch_apart() else []
    if not missing and not missing_apart:
        return

    _ask_consent([*missing, *missing_apart])
    try:
        if TORCH in missing:
            _install_torch_by_extension()
        _install_by_pip(_missing(wanted))
        if missing_apart:
            target = ["--upgrade", "--target", str(_folder_apart())]
            slicer.packaging.pip_install([*target, *missing_apart], requester=_REQUESTER)
    except subprocess.CalledProcessError as error:
        raise InputError(
            _("The installation failed. The Python console has pip's reasons; most often the network is out of reach.")
        ) from error

    if still_missing := _missing(wanted):
        message = _("{packages} could not be installed. See the Python console.")
        raise InputError(message.format(packages=", ".join(still_missing)))


def _missing(requirements: list[str]) -> list[str]:
    importlib.invalidate_caches()
    return [text for text in requirements if not slicer.packaging.pip_check(text)]


def _has_torch_apart() -> bool:
    found = {f"{package.name}=={package.version}" for package in metadata.distributions(path=[str(_folder_apart())])}
    return found >= set(_TORCH_APART)


def _ask_consent(missing: list[str]) -> None:
    question = _("Virtual Chimaera needs to download and install these Python packages for Slicer:")
    paragraphs = [question, "\n".join(missing)]
    if any(text.startswith("torch") for text in missing):
        paragraphs.append(_("PyTorch can take several gigabytes and some minutes."))
    # Under --testing nobody can answer, and Slicer's own dialog then reports a refusal.
    if not slicer.app.testingEnabled() and not slicer.util.confirmOkCancelDisplay("\n\n".join(paragraphs)):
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
            requirements, constraints=constraints, prompt_install=False, skip_in_testing=False, requester=_REQUESTER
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
