"""Fails if a public name, parameter or default of a release's Python modules has gone or changed.

Usage: check_python_api.py RELEASE TODAY, where both are folders with the repository's layout.
"""

import sys
from pathlib import Path

import griffe


def main(release: Path, today: Path) -> int:
    breaks = []
    for marker in sorted(release.glob("crates/*-py/python/*/py.typed")):
        package = marker.parent.relative_to(release)
        old, new = (griffe.load(package.name, search_paths=[root / package.parent]) for root in (release, today))
        breaks += [breakage.explain() for breakage in griffe.find_breaking_changes(old, new)]
    for explanation in breaks:
        print(explanation, file=sys.stderr)
    return 1 if breaks else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
