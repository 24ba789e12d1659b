"""Store a small atlas, study, model, network and cohort in the current format: python -m Testing.make_stored

Run it once for each new format version. The earlier versions' folders stay as they are.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import VirtualChimaeraLib as vc
from Testing.synthetic import LOBES, write_lobed_organ
from VirtualChimaeraLib.models.networks.optimising import Training
from VirtualChimaeraLib.runtime.archive import FORMAT_VERSION
from VirtualChimaeraLib.workflows import mean_atlas

train = Training.run


def train_coarsely(self, network, *losses):
    """Weights of a few values each keep the files small."""
    train(self, network, *losses)
    for parameter in network.parameters():
        if parameter.numel() > 1000:
            parameter.data = (16 * parameter.data).round() / 16 + 0.0


if __name__ == "__main__":
    folder = Path(__file__).with_name("Stored") / str(FORMAT_VERSION)
    mean_atlas._EDGE *= 2.2  # coarse, to keep the files small
    with TemporaryDirectory() as scratch:
        files = [write_lobed_organ(Path(scratch, f"s{seed}.nrrd"), seed, spacing_mm=2) for seed in range(4)]
        vc.build_atlas(files, labels=LOBES, out=folder / "atlas.npz")
        study = vc.register(files, labels=LOBES, atlas=folder / "atlas.npz", out=folder / "study")
    cohort = vc.train(study, generator="tapered", out=folder / "model").generate(2, seed=3, out=folder / "cohort")
    Training.run = train_coarsely
    network = vc.train(study, generator="independent", steps=30, resolution=500, out=folder / "network")
    expected = {
        "subjects": {s.id: s.figures for s in study.subjects},
        "cohort": cohort.measurements,
        "network": network.generate(2, seed=3).measurements,
    }
    (folder / "expected.json").write_text(json.dumps(expected))
