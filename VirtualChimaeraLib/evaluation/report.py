"""The figures of an evaluation as one HTML page that needs nothing else."""

import json
from html import escape

from . import QUANTILES
from .comparison import COPY_SHARE
from .markup import box_plot, html_table, html_text
from .metrics import Checks, Closeness, CohortFacts, Compared, Metrics, Uncompared, compared_only

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 980px; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; margin: .6em 0 } img { max-width: 100% } h2 { margin-top: 1.6em }
th, td { padding: 3px 12px 3px 0; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top }
svg { font-size: 11px; margin: 0 8px 8px 0 } pre { white-space: pre-wrap; overflow-wrap: anywhere; font-size: 12px }
.fail { color: #b00020; font-weight: bold } .pass { color: #1b6e36 } .open { color: #8a5a00; font-weight: bold }
"""
_VERDICTS = {
    True: '<span class="pass">Passed</span>',
    False: '<span class="fail">Failed</span>',
    None: '<span class="open">Not checked</span>',
}
_MEDIAN = QUANTILES.index(0.5)
_MOST_COPIES_LISTED = 50


def report_page(metrics: Metrics, facts: CohortFacts, picture_url: str) -> str:
    notes = " ".join(facts.notes)
    provenance = json.dumps(metrics.provenance, indent=1)
    return f"""<!doctype html><html lang="en"><meta charset="utf-8">
<title>Virtual cohort report</title><style>{_STYLE}</style>
<h1>{metrics.hearts} virtual hearts against {metrics.reference.subjects} real subjects</h1>
<p><b>{escape(metrics.reference.statement)}</b> Only what a subject showed is compared. {escape(notes)}</p>
{_verdicts(metrics.checks)}
<p>This is research software. The report describes a cohort, and claims no compliance with any regulation.</p>
<img alt="The first hearts, whole and cut open" src="{picture_url}">
{_distributions(metrics)}
{_not_compared(metrics, facts)}
{_correlations(metrics)}{_shapes(metrics)}
{_closeness(metrics.closeness)}
{_validity(metrics, facts)}
<h2>Provenance</h2><details><summary>provenance.json, without what points to a subject</summary>
<pre>{escape(provenance)}</pre></details></html>
"""


def _verdicts(checks: Checks) -> str:
    items = [f"<li>{_VERDICTS[check.passed]}: {escape(check.text)}</li>" for check in vars(checks).values()]
    return f"<ul>{''.join(items)}</ul>"


def _distributions(metrics: Metrics) -> str:
    compared = compared_only(metrics.measurements)
    plots = "".join(box_plot(name, entry) for name, entry in compared.items())
    header = (
        "Measurement",
        "Subjects",
        "Real median (95% bootstrap interval)",
        "Virtual median",
        "SD ratio",
        "Acceptance",
        "Beyond the real range",
    )
    rows = [_distribution_row(name, entry) for name, entry in compared.items()]
    return f"""<h2>Distributions and tails</h2><p>Boxes span the quartiles, and whiskers the central 95%.</p>
{plots}
<p>Acceptance is the share of hearts within the real mode ± 2B. Copies of the average heart would score 100%, so
read it beside the ratio of standard deviations. A cohort made to a specification is meant to differ.</p>
{html_table(header, rows)}"""


def _distribution_row(name: str, entry: Compared) -> list[object]:
    real_median = html_text(entry.real.quantiles[_MEDIAN])
    low, high = entry.real.median_interval
    return [
        name,
        entry.real.n,
        f"{real_median} ({html_text(low)} to {html_text(high)})",
        entry.virtual.quantiles[_MEDIAN],
        f"{entry.sd_ratio:.2f}",
        f"{entry.acceptance:.0%}",
        f"{entry.beyond_real_range:.0%}",
    ]


def _not_compared(metrics: Metrics, facts: CohortFacts) -> str:
    measurement_rows = []
    for name, entry in metrics.measurements.items():
        median = entry.virtual.quantiles[_MEDIAN]
        if name in metrics.assumed:
            measurement_rows.append((name, median, "assumed: the training data never showed it"))
        elif isinstance(entry, Uncompared):
            measurement_rows.append((name, median, "not shown by the reference"))

    group_rows = []
    for group, assumed in facts.assumed_by_group.items():
        further = [name for name in assumed if name not in metrics.assumed]
        if further:
            group_rows.append((group, ", ".join(further)))

    measurements = html_table(("Measurement", "Virtual median", "Why"), measurement_rows)
    groups = html_table(("Group", "Assumed for this group too"), group_rows)
    return f"<h2>Assumed, or not compared</h2>{measurements}\n{groups}"


def _correlations(metrics: Metrics) -> str:
    rows = [(" and ".join(entry.pair), entry.real, entry.virtual) for entry in metrics.correlations]
    return "<h2>Correlations</h2>" + html_table(("Pair", "Real", "Virtual"), rows)


def _shapes(metrics: Metrics) -> str:
    header = ("Region", "Subjects", "Generalisation, mm", "Specificity, mm", "Coverage")
    rows = []
    for region, figures in metrics.shapes.items():
        error_mm = metrics.generalisation_mm.get(region)
        rows.append((region, figures.subjects, error_mm, figures.specificity_mm, f"{figures.coverage:.0%}"))
    caveat = "" if metrics.generalisation_mm else "It needs the model, which was not given."
    return f"""<h2>Shapes</h2><p>Generalisation is the model's error in reconstructing a subject.
{caveat} Specificity is the distance from a heart to the nearest
subject. Coverage is the share of subjects that are some heart's nearest.</p>
{html_table(header, rows)}"""


def _closeness(closeness: Closeness) -> str:
    least = html_text(closeness.least_mm)
    median = html_text(closeness.median_mm)
    usual = html_text(closeness.between_subjects_mm)
    caveat = ""
    if closeness.to != "training":
        caveat = "The training study was not given, so copies of its subjects would go unseen."
    rows = [(copy.heart, copy.distance_mm) for copy in closeness.copies[:_MOST_COPIES_LISTED]]
    return f"""<h2>Distance to the nearest {closeness.to} subject</h2>
<p>The nearest heart is {least} mm from one, and the median heart {median} mm.
Subjects are usually {usual} mm from their nearest neighbour; a heart within
{COPY_SHARE:.0%} of that counts as a copy.
{caveat}</p>
{html_table(("Heart that is a copy", "Distance, mm"), rows)}"""


def _validity(metrics: Metrics, facts: CohortFacts) -> str:
    valid_count = metrics.hearts - len(metrics.invalid)
    left_out = metrics.reference.left_out
    return f"""<h2>Validity, redraws and exclusions</h2>
<p>{valid_count} of {metrics.hearts} hearts are valid as stored. {html_text(facts.redraws)} draws
were replaced, and {html_text(facts.untangled)} hearts were repaired locally.
{sum(left_out.values())} subjects of the reference were left out.</p>
{html_table(("Invalid heart", "Fault"), metrics.invalid.items())}
{html_table(("Left out as", "Subjects"), left_out.items())}"""
