"""The synthetic subjects that come with the module."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

RESOURCES = Path(__file__).parents[1] / "Resources"


def load_samples() -> list[Any]:
    """Load them as segmentation nodes, unless the scene has them already."""
    nodes: list[Any] = []
    for file in sorted(RESOURCES.glob("Samples/*.seg.nrrd")):
        name = file.name.removesuffix(".seg.nrrd")
        node = slicer.mrmlScene.GetFirstNode(name, "vtkMRMLSegmentationNode")
        if node is None:
            node = _load(file, name)
            node.GetDisplayNode().SetVisibility(False)  # they would hide one another, and whatever is on view
        nodes.append(node)
    return nodes


def _load(file: Path, name: str) -> Any:
    auto_opacities = False
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(file), auto_opacities, name)
    # Saving the scene must not write into the extension's own folder.
    storage = node.GetStorageNode()
    node.SetAndObserveStorageNodeID(None)
    slicer.mrmlScene.RemoveNode(storage)
    return node


def register_with_sample_data() -> None:
    """Offer the samples in Slicer's Sample Data module."""
    import SampleData

    def open_in_module(_source: Any) -> None:
        slicer.util.selectModule("VirtualChimaera")
        slicer.util.getModuleLogic("VirtualChimaera").add_samples()

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="Virtual Chimaera",
        sampleName=_("Synthetic hearts"),
        uris="",
        thumbnailFileName=str(RESOURCES / "Icons" / "VirtualChimaera.png"),
        customDownloader=open_in_module,
    )
