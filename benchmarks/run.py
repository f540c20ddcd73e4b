"""Rerun the benchmarks, one at a time, and rewrite their tables in the manual.

In a page, `<!-- table 2 of SCRIPT FLAGS -->` up to `<!-- end -->` is the place of the second table
that the script prints with those flags.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from numpy.lib.introspect import opt_func_info

BLOCK = re.compile(r"(<!-- table (\d+) of (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def machine():
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    (vectors,) = {own["current"] for own in opt_func_info("^exp$", "float64")["exp"].values()}
    return f"{os.cpu_count()} cores of {found[1] if found else platform.machine()} ({vectors})"


def places(pages):
    """For each command, the numbers of its tables."""
    found = defaultdict(list)
    for page in pages:
        for block in BLOCK.finditer(page.read_text("utf-8")):
            found[block[3]].append(int(block[2]))
    return found


def tables_of(root, command, data):
    """Each with the text below it. There are none if the script fails."""
    script, *flags = command.split()
    line = [sys.executable, Path("benchmarks", script), data, *flags]
    pipe = {"stdout": subprocess.PIPE, "encoding": "utf-8", "env": os.environ | {"PYTHONUTF8": "1"}}
    done = subprocess.run(line, cwd=root, check=False, **pipe)
    print(done.stdout, flush=True)
    return [] if done.returncode else re.split(r"\n\n(?=\|)", done.stdout.strip())


def rewrite(page, command, tables):
    caption = f"*`{command.replace('.py', '.py DATA', 1)}`, on {machine()}.*"

    def new(block):
        table = block[3] == command and tables[int(block[2]) - 1]
        return f"{block[1]}\n{table}\n\n{caption}\n\n{block[4]}" if table else block[0]

    page.write_text(BLOCK.sub(new, page.read_text("utf-8")), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--only", default="", help="a pattern for the commands to run")
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[1], help="the checkout")
    options, failed = parser.parse_args(), []
    pages = sorted((options.root / "docs").glob("*.md"))
    chosen = {line: at for line, at in places(pages).items() if re.search(options.only, line)}
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder.")
    if not chosen:
        parser.error(f"No benchmark matches {options.only}.")
    for command, numbers in chosen.items():
        print(f"$ {command}", flush=True)
        tables = tables_of(options.root, command, options.data.resolve())
        if len(tables) != max(numbers):
            failed.append(command)
            continue
        for page in pages:
            rewrite(page, command, tables)
    if failed:
        sys.exit(f"These failed, or printed other tables, and keep their figures: {failed}")


if __name__ == "__main__":
    main()
