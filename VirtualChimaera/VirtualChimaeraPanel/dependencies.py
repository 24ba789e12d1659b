"""Installing, on first need and with consent, what Slicer does not bundle."""

import importlib
import subprocess
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import slicer
import slicer.packaging
from slicer.i18n import tr as _

from VirtualChimaeraLib.runtime.errors import InputError

PACKAGES = ("filelock>=3.32", "libigl>=2.6.3", "loky>=3.5", "threadpoolctl>=3.5")
TORCH = "torch>=2.2.2"
REMESHER = "mmgpy>=0.17"
# Other extensions rely on Slicer's own copies of these, so pip may not change them.
_BUNDLED = ("numpy", "scipy", "vtk", "SimpleITK", "pydicom", "highdicom", "pillow")


def can_remesh() -> bool:
    """The remesher needs a newer numpy than Slicer has on macOS."""
    return tuple(map(int, metadata.version("numpy").split(".")[:2])) >= (2, 1)


def ensure_installed(*, torch: bool, remesher: bool) -> None:
    if remesher and not can_remesh():
        raise InputError(_("This needs numpy 2.1, which this Slicer lacks. Use the command line instead."))
    wanted = (*PACKAGES, *[TORCH] * torch, *[REMESHER] * remesher)
    missing = _missing(wanted)
    if not missing:
        return
    question = _("Virtual Chimaera needs to download and install these Python packages into Slicer:")
    size = _("PyTorch can take several gigabytes and some minutes.") if TORCH in missing else ""
    if not slicer.util.confirmOkCancelDisplay("\n".join([question, "", *missing, "", size]).strip()):
        raise InputError(_("Nothing was installed. Try again and choose OK when you are ready."))
    try:
        if TORCH in missing:
            _install_torch_by_extension()
        with TemporaryDirectory() as folder:
            constraints = Path(folder, "constraints.txt")
            constraints.write_text("\n".join(_pins()), encoding="utf-8")
            slicer.packaging.pip_ensure(
                _missing(wanted), constraints=constraints, prompt_install=False, requester="Virtual Chimaera"
            )
    except subprocess.CalledProcessError as error:
        raise InputError(_("The installation failed. Check the internet connection and try again.")) from error
    if missing := _missing(wanted):
        raise InputError(
            _("{packages} could not be installed. See the Python console.").format(packages=", ".join(missing))
        )


def _missing(requirements: tuple[str, ...]) -> list[str]:
    importlib.invalidate_caches()
    return [text for text in requirements if not slicer.packaging.pip_check(text)]


def _pins() -> list[str]:
    return [f"{name}=={found.version}" for name in _BUNDLED for found in metadata.distributions(name=name)]


def _install_torch_by_extension() -> None:
    """The PyTorch extension picks the build for this computer's GPU. Without it, pip takes the general one."""
    try:
        import PyTorchUtils
    except ImportError:
        return
    PyTorchUtils.PyTorchUtilsLogic().installTorch(
        askConfirmation=False, torchVersionRequirement=TORCH.removeprefix("torch")
    )
