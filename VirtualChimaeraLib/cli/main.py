"""The command's entry point. Each command is one call on the library, with the options as its arguments."""

import io
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import VirtualChimaeraLib as vc

from ..runtime.errors import EXPECTED, InputError, explain
from ..runtime.names import unknown_name
from .parser import PROGRAM, build_parser

_VERDICTS = {True: "passed", False: "FAILED", None: "not checked"}


def _execute(command: str, options: dict[str, Any]) -> None:
    match command:
        case "register" if options.get("dry_run"):
            _print_inventory(vc.register(**options))
        case "register":
            if "out" not in options:
                raise InputError(
                    f"register needs --out STUDY, unless it is a --dry-run. See {PROGRAM} register --help."
                )
            vc.register(**options)
        case "edit":
            options["rename"] = dict(options.get("rename", ()))
            vc.load_study(options.pop("study")).edit(**options)
        case "train":
            vc.train(**options)
        case "generate":
            model = vc.load_model(options.pop("model", None))
            if "fix" in options:
                options["fixed"] = dict(zip(("study", "subject", "parts"), options.pop("fix"), strict=True))
            model.generate(**options)
            if model.info.note:
                print(model.info.note, file=sys.stderr)
        case "complete":
            vc.load_model(options.pop("model", None)).complete(**options)
        case "evaluate":
            for check in vc.evaluate(**options)["checks"].values():
                print(f"{_VERDICTS[check['passed']]}: {check['text']}")
        case "experiment":
            vc.experiment(**options)
        case "export":
            source = Path(options.pop("cohort"))
            is_study = (source / vc.Study.MARKER).is_file()
            result = vc.load_study(source) if is_study else vc.load_cohort(source)
            result.export(**options)
        case "atlas":
            vc.build_atlas(**options)
        case "list":
            _print_listings(**options)


def _print_inventory(inventory: Any) -> None:
    print(inventory, flush=True)
    if all(subject.status == "refused" for subject in inventory.subjects):
        raise InputError("No subject could be registered. Each one's reason is above.")


def _print_listings(topic: str | None, model: str | None = None) -> None:
    from ..workflows.listing import LISTINGS

    if topic is not None and topic not in LISTINGS:
        raise unknown_name(topic, "something to list", LISTINGS)
    paragraphs = []
    for title in [topic] if topic else LISTINGS:
        listing = LISTINGS[title](model)
        width = max(map(len, listing))
        lines = [f"  {name:<{width}}  {text}" for name, text in listing.items()]
        paragraphs.append("\n".join([f"{title.capitalize()}:", *lines]))
    print("\n\n".join(paragraphs))


def main(arguments: Sequence[str] | None = None) -> int:
    """0 when done, also if some subjects failed; 2 for bad input or nothing usable; 1 for a fault in the program."""
    options = vars(build_parser().parse_args(arguments))
    result = options.get("out") or options.get("study")
    try:
        _execute(options.pop("command"), options)
    except Exception as error:
        print(f"{PROGRAM}: {explain(error)}", file=sys.stderr)
        return 2 if isinstance(error, EXPECTED) else 1
    except KeyboardInterrupt:
        print(f"\n{PROGRAM}: stopped", file=sys.stderr)
        return 130
    if result and not options.get("dry_run"):
        print(f"Wrote {result}")
    return 0


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Windows redirects into an encoding that lacks most letters
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a scheduler's stop also tidies up
    sys.exit(main())
