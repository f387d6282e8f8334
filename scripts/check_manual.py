"""Runs the manual's snippets in one language, and checks its links.

A block that opens with ```sh run or ```python run is run, in a folder that the page's blocks share. Python's blocks
of one page are one program. `langoal` must be on the PATH, or importable.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RUNNERS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}


def anchors(page: Path) -> list[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def check_links(page: Path) -> None:
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            sys.exit(f"{page.name}: the link to {file}#{anchor} leads nowhere")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=RUNNERS)
    language = parser.parse_args().language
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        check_links(page)
        blocks = re.findall(rf"^```{language} run\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        with tempfile.TemporaryDirectory() as folder:
            for name in ["examples", "crates", "results"]:
                (Path(folder) / name).symlink_to(ROOT / name)
            ran = subprocess.run(
                [*RUNNERS[language], "".join(blocks)], cwd=folder, capture_output=True, text=True, check=False
            )
        if ran.returncode:
            sys.exit(f"{page.name}: a snippet failed:\n{ran.stderr[-2000:]}")
        print(f"{page.name}: {len(blocks)} snippet(s) ran")


if __name__ == "__main__":
    main()
