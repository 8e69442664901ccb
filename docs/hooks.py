"""For MkDocs: the pages that live outside docs/, and the list of every command's options."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
#: From a path in the repository to its place in the manual.
BORROWED = {
    "README.md": "index.md",
    "LICENSE": "licence.txt",
    "robustxai/auditing/findings.schema.json": "findings.schema.json",
    **{f"datasets/{card.name}": f"datasets/{card.name}" for card in ROOT.glob("datasets/*.md")},
}


def on_files(files: Any, config: Any) -> Any:
    for source, place in BORROWED.items():
        files.append(File.generated(config, place, abs_src_path=str(ROOT / source)))
    command = [
        sys.executable,
        "-m",
        "typer",
        "robustxai.cli",
        "utils",
        "docs",
        "--name",
        "robustxai",
    ]
    options = subprocess.check_output([*command, "--title", "Every option"], text=True)
    files.append(File.generated(config, "options.md", content=options))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Links are written for the repository, where the pages are read too."""
    folder, up = Path(page.file.abs_src_path or ROOT).parent, "../" * page.file.src_uri.count("/")

    def moved(link: re.Match[str]) -> str:
        path = (folder / link[1]).resolve().relative_to(ROOT).as_posix()
        return f"]({up}{BORROWED.get(path, path.removeprefix('docs/'))}"

    return re.sub(r"\]\((?!http)([^)#]+)", moved, markdown)
