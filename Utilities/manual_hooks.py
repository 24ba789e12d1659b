"""What MkDocs needs in order to build the manual as it lies in the repository. mkdocs.yml loads this file."""

import os
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]

_LINKED_PATH = re.compile(r"\]\(([^)#\s]+)")
_TABLE_ROW = re.compile(r"^\|.*$", re.MULTILINE)
_INLINE_CODE = re.compile(r"`[^`]*`")
_EQUATION = re.compile(r"^```math\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Give the site the repository's own layout, so that a link which works in one of them works in the other."""
    theme_files = [file for file in files if file.src_dir != config.docs_dir]
    manual_files = []
    for path in _manual_paths(ROOT / config.theme["logo"]):
        name = path.relative_to(ROOT).as_posix()
        manual_files.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    return Files(theme_files + manual_files)


def on_page_markdown(markdown: str, **_: object) -> str:
    """Translate what GitHub's Markdown has and MkDocs's lacks."""
    markdown = _TABLE_ROW.sub(_with_plain_bars, markdown)
    return _EQUATION.sub(_as_mathml, markdown)


def _manual_paths(logo: Path) -> list[Path]:
    """The pages, and every file of the repository that they link to. MkDocs reports the links that lead nowhere."""
    waiting = [logo, *ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    found = set()
    while waiting:
        path = waiting.pop()
        if path in found or not path.is_file() or not path.is_relative_to(ROOT):
            continue
        found.add(path)
        if path.suffix == ".md":
            for target in _LINKED_PATH.findall(path.read_text(encoding="utf-8")):
                waiting.append(Path(os.path.normpath(path.parent / target)))
    return sorted(found)


def _with_plain_bars(row: re.Match[str]) -> str:
    """GitHub needs a backslash before a bar in a table's code, but MkDocs would show that backslash."""
    return _INLINE_CODE.sub(lambda code: code[0].replace("\\|", "|"), row[0])


def _as_mathml(block: re.Match[str]) -> str:
    """A browser draws MathML with no script and no network."""
    mathml = convert(block[1], display="block")
    return f'<div style="overflow-x: auto; padding: 0.4em 0; font-size: 1.1em">{mathml}</div>'
