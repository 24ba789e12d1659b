"""Each shipped network with its loss, on hearts of the bundled model."""

import numpy as np
import torch

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.anatomy.layout import DEFAULT_RESOLUTION, Layout
from VirtualChimaeraLib.models.composition.closing import closer_of
from VirtualChimaeraLib.models.composition.networks import NonRigidNetwork, SimilarityNetwork
from VirtualChimaeraLib.models.interface import generator_class
from VirtualChimaeraLib.models.networks.batches import Batches
from VirtualChimaeraLib.models.networks.weights import seeded
from VirtualChimaeraLib.models.parts import PartExamples, PartFrame, TrainingShapes

NETWORKS = ("independent", "dependent", "similarity", "non-rigid")
SUBJECTS = 19


def training_case(name, device, resolution=DEFAULT_RESOLUTION):
    """The network, and a function from it (or a copy) and the size of a batch to its loss."""
    model = vc.load_model()
    layout = model.layout if resolution == DEFAULT_RESOLUTION else Layout.of(model.atlas, resolution)
    codes = np.random.default_rng(0).standard_normal((SUBJECTS, model.generator.size))
    subjects = TrainingShapes.of(
        layout, ((model.shapes.welded(code), np.ones(len(model.atlas.mesh.points), bool)) for code in codes)
    )
    frames = {part: PartFrame(layout, part) for part in layout.rows}
    batches = {p: Batches(PartExamples.of(subjects, p, f), subjects.showing(p), f, device) for p, f in frames.items()}
    usable = torch.ones(SUBJECTS, dtype=torch.bool, device=device)
    kinds = {"similarity": SimilarityNetwork, "non-rigid": NonRigidNetwork}
    with seeded(0):
        network = (kinds[name] if name in kinds else generator_class(name).NETWORKS)(layout).to(device)
    if name not in kinds:
        return network, lambda own, batch: own.loss(batches, usable, batch, True, 1.0)
    parts = network.rest + torch.cat([own.offsets for own in batches.values()])
    slopes = [torch.tensor(closer_of(layout).volume_slopes(), dtype=torch.float32, device=device)] * (
        name == "non-rigid"
    )
    return network, lambda own, batch: own.loss(parts[:, :batch], *slopes)
