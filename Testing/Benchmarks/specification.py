"""Default sampling, and the cost of a rare range: python Testing/Benchmarks/specification.py RODERO_STUDY"""

import sys
import time

import numpy as np
from common import report

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.evaluation.comparison import distributions
from VirtualChimaeraLib.runtime.progress import silent


def timed(action):
    started = time.perf_counter()
    return action(), time.perf_counter() - started


def compare(title, virtual, real):
    for name, entry in list(distributions(virtual, real).items())[:4]:
        report(
            f"{title} {name}",
            mean_ratio=entry.virtual.mean / entry.real.mean,
            sd_ratio=entry.sd_ratio,
            acceptance=entry.acceptance,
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


if __name__ == "__main__":
    default_sampling(vc.load_study(sys.argv[1]))
