"""The figures of an evaluation as one HTML page that needs nothing else."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from .comparison import COPY_SHARE

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 980px; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; margin: .6em 0 } img { max-width: 100% } h2 { margin-top: 1.6em }
th, td { padding: 3px 12px 3px 0; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top }
svg { font-size: 11px; margin: 0 8px 8px 0 } pre { white-space: pre-wrap; overflow-wrap: anywhere; font-size: 12px }
.fail { color: #b00020; font-weight: bold } .pass { color: #1b6e36 } .open { color: #8a5a00; font-weight: bold }
"""
_COLOURS = {"real": "#555", "virtual": "#2a6fbb"}


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 999 else f"{value:.0f}"
    return "–" if value is None else escape(str(value))


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    body = "".join("<tr>" + "".join(f"<td>{_text(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return "<table><tr>" + "".join(f"<th>{name}</th>" for name in header) + f"</tr>{body}</table>" if body else ""


def _box_plot(name: str, entry: Mapping[str, Any]) -> str:
    low, high = (
        min(entry[kind]["quantiles"][0] for kind in _COLOURS),
        max(entry[kind]["quantiles"][-1] for kind in _COLOURS),
    )
    marks = [f'<text y="12" font-weight="bold">{escape(name)}</text>']
    for row, (kind, colour) in enumerate(_COLOURS.items()):
        a, b, c, d, e = (46 + 180 * (value - low) / (high - low or 1) for value in entry[kind]["quantiles"])
        y = 30 + 22 * row
        marks.append(
            f'<text y="{y + 4}">{kind}</text><g stroke="{colour}"><path d="M{a:.1f} {y}H{e:.1f}"/>'
            f'<rect x="{b:.1f}" y="{y - 7}" width="{d - b:.1f}" height="14" fill="white"/>'
            f'<path d="M{c:.1f} {y - 7}v14" stroke-width="3"/></g>'
        )
    marks.append(f'<text x="46" y="76">{_text(low)}</text><text x="226" y="76" text-anchor="end">{_text(high)}</text>')
    return f'<svg width="234" height="82" role="img" aria-label="{escape(name)}">{"".join(marks)}</svg>'


def _spread_rows(compared: Mapping[str, Any]) -> Iterable[Sequence[Any]]:
    for name, entry in compared.items():
        real, virtual = entry["real"], entry["virtual"]
        median = "{} ({} to {})".format(*map(_text, (real["quantiles"][2], *real["median_interval"])))
        shares = (f"{100 * entry[key]:.0f}%" for key in ("acceptance", "beyond_real_range"))
        yield name, real["n"], median, virtual["quantiles"][2], f"{entry['sd_ratio']:.2f}", *shares


def _verdicts(checks: Mapping[str, Any]) -> str:
    marks = {
        True: '<span class="pass">Passed</span>',
        False: '<span class="fail">Failed</span>',
        None: '<span class="open">Not checked</span>',
    }
    return "<ul>" + "".join(f"<li>{marks[c['passed']]}: {escape(c['text'])}</li>" for c in checks.values()) + "</ul>"


def _measurements(metrics: Mapping[str, Any]) -> str:
    compared = {name: entry for name, entry in metrics["measurements"].items() if "real" in entry}
    header = (
        "Measurement",
        "Subjects",
        "Real median (95% bootstrap interval)",
        "Virtual median",
        "SD ratio",
        "Acceptance",
        "Beyond the real range",
    )
    reasons = dict.fromkeys(set(metrics["measurements"]) - set(compared), "not shown by the reference")
    reasons |= dict.fromkeys(metrics["assumed"], "assumed: the training data never showed it")
    alone = [
        (name, own["virtual"]["quantiles"][2], reasons[name])
        for name, own in metrics["measurements"].items()
        if name in reasons
    ]
    by_group = [
        (group, ", ".join(further))
        for group, own in metrics["provenance"].get("assumed_by_group", {}).items()
        if (further := [name for name in own if name not in metrics["assumed"]])
    ]
    pairs = [(" and ".join(own["pair"]), own["real"], own["virtual"]) for own in metrics["correlations"]]
    return f"""<h2>Distributions and tails</h2><p>Boxes span the quartiles, and whiskers the central 95%.</p>
{"".join(_box_plot(name, entry) for name, entry in compared.items())}
<p>Acceptance is the share of hearts within the real mode ± 2B. Copies of the average heart would score 100%, so
read it beside the ratio of standard deviations. A cohort made to a specification is meant to differ.</p>
{_table(header, _spread_rows(compared))}
<h2>Assumed, or not compared</h2>{_table(("Measurement", "Virtual median", "Why"), alone)}
{_table(("Group", "Assumed for this group too"), by_group)}
<h2>Correlations</h2>{_table(("Pair", "Real", "Virtual"), pairs)}"""


def _shapes(metrics: Mapping[str, Any]) -> str:
    errors, near = metrics["generalisation_mm"] or {}, metrics["closeness"]
    rows = [
        (region, own["subjects"], errors.get(region), own["specificity_mm"], f"{own['coverage']:.0%}")
        for region, own in metrics["shapes"].items()
    ]
    return f"""<h2>Shapes</h2><p>Generalisation is the model's error in reconstructing a subject.
{"" if errors else "It needs the model, which was not given."} Specificity is the distance from a heart to the nearest
subject. Coverage is the share of subjects that are some heart's nearest.</p>
{_table(("Region", "Subjects", "Generalisation, mm", "Specificity, mm", "Coverage"), rows)}
<h2>Distance to the nearest {near["to"]} subject</h2>
<p>The nearest heart is {_text(near["least_mm"])} mm from one, and the median heart {_text(near["median_mm"])} mm.
Subjects are usually {_text(near["between_subjects_mm"])} mm from their nearest neighbour; a heart within
{COPY_SHARE:.0%} of that counts as a copy.
{"" if near["to"] == "training" else "The training study was not given, so copies of its subjects would go unseen."}</p>
{_table(("Heart that is a copy", "Distance, mm"), [list(copy.values()) for copy in near["copies"][:50]])}"""


def report_page(metrics: Mapping[str, Any], picture_png: bytes) -> str:
    reference, provenance, count = metrics["reference"], metrics["provenance"], metrics["hearts"]
    notes = " ".join([provenance["model"]["note"], *provenance.get("notes", [])])
    return f"""<!doctype html><html lang="en"><meta charset="utf-8">
<title>Virtual cohort report</title><style>{_STYLE}</style>
<h1>{count} virtual hearts against {reference["subjects"]} real subjects</h1>
<p><b>{escape(reference["statement"])}</b> Only what a subject showed is compared. {escape(notes)}</p>
{_verdicts(metrics["checks"])}
<p>This is research software. The report describes a cohort, and claims no compliance with any regulation.</p>
<img alt="The first hearts, whole and cut open" src="data:image/png;base64,{base64.b64encode(picture_png).decode()}">
{_measurements(metrics)}{_shapes(metrics)}
<h2>Validity, redraws and exclusions</h2>
<p>{count - len(metrics["invalid"])} of {count} hearts are valid as stored. {_text(provenance.get("redraws", 0))} draws
were replaced, and {_text(provenance.get("untangled"))} hearts were repaired locally.
{sum(reference["left_out"].values())} subjects of the reference were left out.</p>
{_table(("Invalid heart", "Fault"), metrics["invalid"].items())}
{_table(("Left out as", "Subjects"), reference["left_out"].items())}
<h2>Provenance</h2><details><summary>provenance.json, without what points to a subject</summary>
<pre>{escape(json.dumps(provenance, indent=1))}</pre></details></html>
"""
