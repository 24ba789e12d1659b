"""What composing and closing do to the bundled models' hearts: python Testing/Benchmarks/cohorts.py STUDY [COUNT]

STUDY is the one that the models were trained on.
"""

import sys

import numpy as np
from common import report

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.geometry.validity import faults
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.store.model import bundled_models


def volume_change(model, count):
    """Each chamber's volume in the final heart, against that of its part as it was drawn, lifted on its own."""
    atlas, layout, changes = model.atlas, model.layout, []
    lifts = {part: atlas.fields.regression(layout.vertices[rows], 0.1) for part, rows in layout.rows.items()}
    for code in np.random.default_rng(0).standard_normal((count, model.generator.size)):
        offsets = (model.generator.decode(code[None])[0] - layout.points).astype(np.float32)
        final = atlas.placed(model.shapes.validated(model.shapes.welded(code)).points).volumes_ml()
        for part, region in atlas.anatomy.chambers.items():
            drawn = atlas.placed(atlas.mesh.points + atlas.fields.basis @ (lifts[part] @ offsets[layout.rows[part]]))
            changes.append(abs(final[region] / drawn.volumes_ml()[region] - 1))
    return 100 * np.median(np.reshape(changes, (count, -1)), axis=0)


def main(study, count=300):
    for name in bundled_models():
        model = vc.load_model(name)
        cohort = model.generate(int(count), seed=0, progress=silent)
        columns = list(cohort.measurements[cohort.ids[0]])[:4]
        virtual = np.array([list(row.values())[:4] for row in cohort.measurements.values()])
        real = np.array([[subject.figures[column] for column in columns] for subject in vc.load_study(study).usable()])
        report(
            name,
            hearts=len(cohort),
            valid=sum(not faults(heart) for heart in cohort),
            redraws=cohort.provenance["redraws"],
            untangled=cohort.provenance["untangled"],
            mean_ratio=virtual.mean(axis=0) / real.mean(axis=0),
            sd_ratio=virtual.std(axis=0, ddof=1) / real.std(axis=0, ddof=1),
            median_volume_change_percent=volume_change(model, 60),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
