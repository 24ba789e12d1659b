"""Default sampling, the cost of a rare range, and cohorts conditioned on a diagnosis.

python Testing/Benchmarks/specification.py RODERO_STUDY ACDC_STUDY    (the latter registered from its subjects.csv)
"""

import sys
import time

import numpy as np
from common import report

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.evaluation.comparison import distributions
from VirtualChimaeraLib.metrics.measurements import ruler_of
from VirtualChimaeraLib.runtime.progress import silent


def timed(action):
    started = time.perf_counter()
    return action(), time.perf_counter() - started


def compare(title, virtual, real):
    for name, own in list(distributions(virtual, real).items())[:4]:
        report(
            f"{title} {name}",
            mean_ratio=own["virtual"]["mean"] / own["real"]["mean"],
            sd_ratio=own["sd_ratio"],
            acceptance=own["acceptance"],
        )


def default_sampling(study):
    model = vc.load_model()
    rows = list(model.generate(2000, progress=silent).measurements.values())
    compare("bundled", rows, [subject.figures for subject in study.usable()])
    rare = {"lv_volume_ml": (float(np.quantile([row["lv_volume_ml"] for row in rows], 0.99)), None)}
    (_, plain_s), (cohort, rare_s) = (
        timed(lambda w=w: model.generate(100, where=w, workers=1, progress=silent)) for w in (None, rare)
    )

    def refused():
        try:
            model.generate(100, where={"lv_volume_ml": (900, 1000)})
        except vc.InputError as error:
            return str(error)

    message, refusal_s = timed(refused)
    report(
        "top 1% of LV volume",
        cost_ratio=rare_s / plain_s,
        redraws=cohort.provenance["redraws"],
        refusal_s=refusal_s,
        refusal=message,
    )


def diagnoses(whole, acdc):
    """Every third ACDC subject is unseen."""
    acdc = acdc.made(None, acdc.save)
    unseen = acdc.usable()[::3]
    acdc.exclude(subject.id for subject in unseen)
    model = vc.train([whole, acdc], generator="tapered", progress=silent)
    subjects = [subject.figures for study in (whole, acdc) for subject in study.usable()]
    ruler, codes = ruler_of(model.atlas), np.random.default_rng(0).standard_normal((2000, model.generator.size))
    drawn = [ruler.measure(model.shapes.welded(code), ruler.names[:4]) for code in codes]
    compare("Rodero and ACDC", drawn, subjects)
    for group in ("DCM", "HCM"):
        rows = list(
            model.generate(128, where={"group": group}, sampling="space-filling", progress=silent).measurements.values()
        )
        known, held_out = (
            distributions(rows, [s.figures for s in own if s.covariates["group"] == group])
            for own in (acdc.usable(), unseen)
        )
        for name in ("lv_volume_ml", "lv_mass_g"):
            real = held_out[name]["real"]
            medians = {
                "cohort": known[name]["virtual"]["quantiles"][2],
                "training": known[name]["real"]["quantiles"][2],
            }
            report(
                f"{group} {name}",
                **medians,
                unseen=real["quantiles"][2],
                interval=np.array(real["median_interval"]),
                n=real["n"],
            )


if __name__ == "__main__":
    studies = list(map(vc.load_study, sys.argv[1:]))
    diagnoses(*studies)
    default_sampling(studies[0])
