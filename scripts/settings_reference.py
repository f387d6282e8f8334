"""Writes docs/settings.md from the doc comments of the config's types. With --check, fails if that is out of date."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/settings.md"
HEAD = """# Settings

<!-- Written by scripts/settings_reference.py. -->

Give any key as `--set KEY=VALUE`, in a `--config` file, or in Python's `settings`. The defaults are in the
[presets](../crates/langoal/presets), and a run's `config.toml` holds every value.
"""
STRUCT = re.compile(r"^pub struct (\w+) \{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
FIELD = re.compile(r"((?: *///.*\n)+)(?: *#\[(?!serde\(skip\)).*\n)* *pub (\w+): (.*),")
FOLDERS = ["langoal/src/config", "rssm/src", "hier-policy/src", "fused-nn/src", "lang-guide/src/guide"]


def sentence(comment: str) -> str:
    """A doc comment on one line, without its links."""
    text = " ".join(line.strip().removeprefix("///").strip() for line in comment.splitlines())
    return re.sub(r"\[(`[^`]*`)\]|\[([^\]]*)\]\([^)]*\)", lambda link: link[1] or link[2], text).replace("|", "\\|")


def sections(structs: dict[str, str], name: str, table: str, shown: dict[str, str]) -> Iterator[str]:
    """The table of one type, and then those of the types in it that have not been `shown`."""
    rows = []
    inner = []
    for comment, key, kind in FIELD.findall(structs[name]):
        path = f"{table}.{key}".lstrip(".")
        if kind in structs and kind not in shown:
            shown[kind] = path
            inner.append((kind, path))
        elif kind in structs:
            rows.append(f"| `{key}.*` | {sentence(comment)} It has the keys of `{shown[kind]}`. |")
        else:
            rows.append(f"| `{key}` | {sentence(comment)} |")
    yield "\n".join([f"## `{table}`\n" if table else "## The top level\n", "| key | meaning |", "|---|---|", *rows, ""])
    for kind, path in inner:
        yield from sections(structs, kind, path, shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    sources = [path.read_text() for folder in FOLDERS for path in sorted((ROOT / "crates" / folder).rglob("*.rs"))]
    structs = dict(found for source in sources for found in STRUCT.findall(source))
    page = "\n".join([HEAD, *sections(structs, "Config", "", {})])
    if not parser.parse_args().check:
        PAGE.write_text(page)
    elif PAGE.read_text() != page:
        sys.exit("docs/settings.md is out of date: run scripts/settings_reference.py")


if __name__ == "__main__":
    main()
