"""The command's options. Nothing heavy is imported here, and defaults are the library's own."""

import argparse
from typing import NoReturn

from .. import __version__
from ..export.options import FORMATS

PROGRAM = "virtual-chimaera"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: {message}. See {self.prog} --help.\n")


def _path(text: str) -> str:
    if not text:  # an unset shell variable
        raise argparse.ArgumentTypeError("the path is empty")
    return text


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog=PROGRAM, description="Valid virtual hearts from partly overlapping segmentations.")
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, summary: str, result: str, *, parallel: bool = False, replaceable: bool = True
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS)
        sub.add_argument("--out", required=True, type=_path, metavar=result, help="where to write")
        if replaceable:
            sub.add_argument("--overwrite", action="store_true", help="replace an earlier result there")
        if parallel:
            sub.add_argument("--workers", type=int, metavar="N", help="processes to use (default: one a core)")
            sub.add_argument("--scheduler", metavar="ADDRESS", help="use the workers of this Dask scheduler instead")
        return sub

    register = command(
        "register", "fit the atlas to segmentations; run again to resume or add subjects", "STUDY", parallel=True
    )
    register.add_argument("inputs", nargs="+", type=_path, metavar="INPUT", help="files, folders or a manifest table")
    register.add_argument(
        "--labels", metavar="SCHEME", help="mmwhs, totalsegmentator, acdc, mnms, hvsmr, or a list: 1=la_blood,2=lv_wall"
    )
    register.add_argument(
        "--handedness",
        choices=["vote", "as-stored", "mirrored"],
        help="whether these inputs are stored as mirror images (default: each source's subjects vote)",
    )
    register.add_argument("--prune", action="store_true", help="remove the study's subjects that the inputs lack")
    template = register.add_mutually_exclusive_group()
    template.add_argument("--model", type=_path, help="use this model's atlas")
    template.add_argument("--atlas", type=_path, help="use this atlas file (default: the bundled heart)")

    summary = "rename, describe anew or remove a study's subjects, without their files"
    edit = commands.add_parser("edit", help=summary, description=summary, argument_default=argparse.SUPPRESS)
    edit.add_argument("study", type=_path, metavar="STUDY")
    edit.add_argument("--rename", nargs=2, action="append", metavar=("OLD", "NEW"), help="may be repeated")
    edit.add_argument("--remove", nargs="+", action="extend", metavar="ID", help="delete these subjects and their fits")
    edit.add_argument(
        "--table", type=_path, metavar="FILE", help="a table of id, and any of new_id, source and covariates"
    )
    edit.add_argument(
        "--drop-columns", nargs="+", action="extend", metavar="NAME", help="delete these covariates from every subject"
    )

    train = command("train", "learn a population from studies; run again to resume", "MODEL")
    train.add_argument("--generator", metavar="NAME", help="auto (default), tapered, pca, independent or dependent")
    train.add_argument("--include-review", action="store_true", help="also learn from subjects marked review")
    train.add_argument(
        "--covariates",
        metavar="NAMES",
        help="such as age,sex, or none (default: those that describe groups; no names, dates or record numbers)",
    )
    train.add_argument("--note", metavar="TEXT", help="tell the model's users whom it knows")
    experiment = command(
        "experiment", "compute the paper's Tables I-IV in three folds; run again to resume", "DIR", replaceable=False
    )
    experiment.add_argument("--samples", type=int, metavar="N", help="hearts to draw for each fold and method")
    for sub in (train, experiment):
        sub.add_argument("studies", nargs="+", type=_path, metavar="STUDY")
        sub.add_argument("--device", choices=["auto", "cpu", "cuda"], help="auto (default) uses CUDA where it works")
        sub.add_argument("--seed", type=int)
        sub.add_argument("--preset", metavar="NAME", help="default, or paper for the published schedule (needs a GPU)")
        sub.add_argument("--steps", type=int, help="training steps of the networks")
        sub.add_argument("--resolution", type=int, metavar="VERTICES", help="how finely the model sees the atlas")

    generate = command("generate", "draw a cohort of valid hearts", "COHORT", parallel=True)
    generate.add_argument("-n", type=int, help="how many")
    generate.add_argument("--model", type=_path, help="a folder or a bundled name (default: knows 19 healthy adults)")
    generate.add_argument("--seed", type=int, help="the same seed gives the same cohort (default: 0)")
    generate.add_argument(
        "--sampling", metavar="NAME", help="population (default), uniform, space-filling or extremes:MEASUREMENT"
    )
    generate.add_argument(
        "--where",
        action="append",
        metavar="CONDITION",
        help="such as lv_volume_ml=150..200 or group=DCM; may be repeated",
    )
    generate.add_argument(
        "--fix",
        nargs=3,
        metavar=("STUDY", "SUBJECT", "PARTS"),
        help="take these parts, such as lv,rv, from one subject",
    )
    generate.add_argument(
        "--spec",
        dest="specification",
        type=_path,
        metavar="FILE",
        help="a specification, or a provenance.json to rebuild",
    )

    evaluate = command("evaluate", "compare a cohort or a model with real subjects", "DIR")
    evaluate.add_argument("subject", type=_path, metavar="COHORT|MODEL")
    evaluate.add_argument("--against", required=True, type=_path, metavar="STUDY")
    evaluate.add_argument("--model", type=_path, help="the cohort's model, for generalisation")
    evaluate.add_argument(
        "--training",
        type=_path,
        action="append",
        metavar="STUDY",
        help="a study that the model learnt from, in which to look for copies; may be repeated",
    )

    complete = command("complete", "give each subject its likeliest whole heart, in place", "COHORT")
    complete.add_argument("study", type=_path, metavar="STUDY")
    complete.add_argument("--model", type=_path, help="a folder or a bundled name")
    complete.add_argument("--from", dest="parts", metavar="PARTS", help="use only these parts, such as lv,rv")
    complete.add_argument("--samples", type=int, metavar="K", help="plausible alternatives to add for each subject")
    complete.add_argument("--seed", type=int)

    export = command("export", "write a cohort, or a study's fits, for other programs", "DIR", parallel=True)
    export.add_argument("cohort", type=_path, metavar="COHORT|STUDY")
    export.add_argument("--format", required=True, metavar="NAME", help=", ".join(FORMATS))
    export.add_argument("--tissue", metavar="NAME", help="walls, blood or both (the default depends on the format)")
    export.add_argument("--extent", metavar="NAME", help="whole (default), ventricles or left")
    export.add_argument(
        "--edge", dest="edge_mm", type=float, metavar="MM", help="of tetrahedra (default: the atlas's, about 3)"
    )
    export.add_argument("--order", type=int, metavar="N", help="1 for linear tetrahedra (default), 2 for quadratic")
    export.add_argument(
        "--helix",
        dest="helix_deg",
        type=float,
        nargs=2,
        metavar=("ENDO", "EPI"),
        help="fibre angles in degrees (default: 60 -60)",
    )
    export.add_argument("--spacing", dest="spacing_mm", type=float, metavar="MM", help="of a label map (default: 1)")
    export.add_argument("--grid", type=_path, metavar="IMAGE", help="write label maps on this image's voxels")
    export.add_argument("--centre", action="store_true", help="move each heart to the middle of that image")
    export.add_argument("--crop", action="store_true", help="let that image cut hearts off, which else fails them")

    atlas = command("atlas", "build an atlas of any organ of several parts from its label maps", "ATLAS", parallel=True)
    atlas.add_argument("inputs", nargs="+", type=_path, metavar="INPUT", help="files, folders or a manifest table")
    atlas.add_argument(
        "--labels", required=True, metavar="SCHEME", help="a list such as 1=head,2=tail, or a heart's scheme"
    )
    atlas.add_argument("--name", metavar="ORGAN", help="begins the ids of generated shapes (default: organ)")
    return parser
