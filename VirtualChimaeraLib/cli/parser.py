"""The command's options. Nothing heavy is imported here, and defaults are the library's own."""

import argparse
from typing import Any, NoReturn

from ..export.options import FORMATS
from ..runtime.version import __version__

PROGRAM = "virtual-chimaera"
TOPICS = ("measurements", "schemes", "formats", "models")

type _Commands = Any  # argparse keeps the class of `add_subparsers`'s result private


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.suggest_on_error = True  # from Python 3.14 on, a mistyped command or choice gets a suggestion

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: {message}. See {self.prog} --help.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog=PROGRAM, description="Valid virtual hearts from partly overlapping segmentations.")
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add in (_register, _edit, _train, _experiment, _generate, _evaluate, _complete, _export, _atlas, _list):
        add(commands)
    return parser


def _path(text: str) -> str:
    if not text:  # an unset shell variable
        raise argparse.ArgumentTypeError("the path is empty")
    return text


def _command(commands: _Commands, name: str, summary: str) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=summary, argument_default=argparse.SUPPRESS
    )
    return command


def _add_output(
    command: argparse.ArgumentParser, result: str, *, replaceable: bool = True, required: bool = True
) -> None:
    command.add_argument("--out", required=required, type=_path, metavar=result, help="where to write")
    if replaceable:
        command.add_argument("--overwrite", action="store_true", help="replace an earlier result there")


def _add_workers(command: argparse.ArgumentParser) -> None:
    command.add_argument("--workers", type=int, metavar="N", help="processes to use (default: one a core)")
    command.add_argument("--scheduler", metavar="ADDRESS", help="use the workers of this Dask scheduler instead")


def _add_training(command: argparse.ArgumentParser) -> None:
    command.add_argument("studies", nargs="+", type=_path, metavar="STUDY")
    command.add_argument("--device", choices=["auto", "cpu", "cuda"], help="auto (default) uses CUDA where it works")
    command.add_argument("--seed", type=int)
    command.add_argument("--preset", metavar="NAME", help="default, or paper for the published schedule (needs a GPU)")
    command.add_argument("--steps", type=int, help="training steps of the networks")
    command.add_argument("--resolution", type=int, metavar="VERTICES", help="how finely the model sees the atlas")


def _register(commands: _Commands) -> None:
    register = _command(commands, "register", "fit the atlas to segmentations; run again to resume or add subjects")
    _add_output(register, "STUDY", required=False)
    _add_workers(register)
    register.add_argument("inputs", nargs="+", type=_path, metavar="INPUT", help="files, folders or a manifest table")
    register.add_argument(
        "--labels",
        metavar="SCHEME",
        help="a scheme such as acdc (see: list schemes), a list such as 1=la_blood,2=lv_wall, or a colour table's file",
    )
    register.add_argument(
        "--dry-run", action="store_true", help="only list the subjects and what their labels will be taken for"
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


def _edit(commands: _Commands) -> None:
    edit = _command(commands, "edit", "rename, describe anew or remove a study's subjects, without their files")
    edit.add_argument("study", type=_path, metavar="STUDY")
    edit.add_argument("--rename", nargs=2, action="append", metavar=("OLD", "NEW"), help="may be repeated")
    edit.add_argument("--remove", nargs="+", action="extend", metavar="ID", help="delete these subjects and their fits")
    edit.add_argument(
        "--table", type=_path, metavar="FILE", help="a table of id, and any of new_id, source and covariates"
    )
    edit.add_argument(
        "--drop-columns", nargs="+", action="extend", metavar="NAME", help="delete these covariates from every subject"
    )


def _train(commands: _Commands) -> None:
    train = _command(commands, "train", "learn a population from studies; run again to resume")
    _add_output(train, "MODEL")
    train.add_argument("--generator", metavar="NAME", help="auto (default), tapered, pca, independent or dependent")
    train.add_argument("--include-review", action="store_true", help="also learn from subjects marked review")
    train.add_argument(
        "--covariates",
        metavar="NAMES",
        help="such as age,sex, or none (default: those that describe groups; no names, dates or record numbers)",
    )
    train.add_argument("--note", metavar="TEXT", help="tell the model's users whom it knows")
    _add_training(train)


def _experiment(commands: _Commands) -> None:
    experiment = _command(commands, "experiment", "compute the paper's Tables I-IV in three folds; run again to resume")
    _add_output(experiment, "DIR", replaceable=False)
    experiment.add_argument("--samples", type=int, metavar="N", help="hearts to draw for each fold and method")
    _add_training(experiment)


def _generate(commands: _Commands) -> None:
    generate = _command(commands, "generate", "draw a cohort of valid hearts")
    _add_output(generate, "COHORT")
    _add_workers(generate)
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


def _evaluate(commands: _Commands) -> None:
    evaluate = _command(commands, "evaluate", "compare a cohort or a model with real subjects")
    _add_output(evaluate, "DIR")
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


def _complete(commands: _Commands) -> None:
    complete = _command(commands, "complete", "give each subject its likeliest whole heart, in place")
    _add_output(complete, "COHORT")
    complete.add_argument("study", type=_path, metavar="STUDY")
    complete.add_argument("--model", type=_path, help="a folder or a bundled name")
    complete.add_argument("--from", dest="parts", metavar="PARTS", help="use only these parts, such as lv,rv")
    complete.add_argument("--samples", type=int, metavar="K", help="plausible alternatives to add for each subject")
    complete.add_argument("--seed", type=int)


def _export(commands: _Commands) -> None:
    export = _command(commands, "export", "write a cohort, or a study's fits, for other programs")
    _add_output(export, "DIR")
    _add_workers(export)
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


def _atlas(commands: _Commands) -> None:
    atlas = _command(commands, "atlas", "build an atlas of any organ of several parts from its label maps")
    _add_output(atlas, "ATLAS")
    _add_workers(atlas)
    atlas.add_argument("inputs", nargs="+", type=_path, metavar="INPUT", help="files, folders or a manifest table")
    atlas.add_argument(
        "--labels", required=True, metavar="SCHEME", help="a list such as 1=head,2=tail, or a heart's scheme"
    )
    atlas.add_argument("--name", metavar="ORGAN", help="begins the ids of generated shapes (default: organ)")
    atlas.add_argument(
        "--anatomy", type=_path, metavar="FILE", help="a JSON file that says what the regions mean and what to measure"
    )


def _list(commands: _Commands) -> None:
    listing = _command(commands, "list", "show the measurements, label schemes, export formats and bundled models")
    listing.add_argument("topic", nargs="?", default=None, help=f"one of {', '.join(TOPICS)} (default: all)")
    listing.add_argument("--model", type=_path, help="whose measurements and covariates to show")
