"""Feeds damaged and forged input to each parser, and then uses whatever opened.

    python tests/fuzz/run.py --seconds 300 --seed 1 [--only model]

Each case runs in a forked child, under caps on memory and time. A crash is any exception but a
VeilError, a signal, or a cap that was reached. `--case N` repeats one case, with its traceback.
It needs Linux.
"""

import argparse
import contextlib
import gc
import io
import itertools
import os
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))  # For the tests' `support`.

import pandas as pd
from spoiling import Spoiler, Unspoiled
from targets import TARGETS
from threadpoolctl import threadpool_limits

import veilml

# For one case. The memory is address space, beyond what the loaded libraries take.
MEMORY_MB, SECONDS = 1024, 10


def attempt(target, sample, spoiler):
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        target(sample, spoiler)


def in_child(target, sample, seed, pipe):
    """Writes a line for each change, and last the outcome."""

    def tell(line):
        os.write(pipe, f"{line!a:.300}\n".encode())

    pages = int(Path("/proc/self/statm").read_text().split()[0])
    cap = pages * resource.getpagesize() + (MEMORY_MB << 20)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    signal.alarm(SECONDS)
    try:
        attempt(target, sample, Spoiler(seed, tell))
        tell("used")
    except veilml.VeilError:
        tell("refused")
    except BaseException as error:  # A panic in a Rust library is no Exception.
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if re.search(r"/veilml/|fuzz\w*\.py$", frame.filename)][
            -1
        ]
        tell(str(error))
        tell(f"{type(error).__name__} in {Path(last.filename).name}:{last.lineno}")


def run_case(target, sample, seed):
    """The outcome, and what led to it."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            in_child(target, sample, seed, writing)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        lines = [line.strip("'\"\n") for line in pipe]
    if code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        ending = signal.strsignal(-code) if code < 0 else f"Exit {code}"
        lines.append(f"{ending} in {target.__name__}")
    return lines.pop(), "; ".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=[target.__name__ for target in TARGETS])
    parser.add_argument("--cases", type=int, help="stop after this many")
    parser.add_argument("--case", type=int, help="repeat this one, without the caps")
    given = parser.parse_args()
    chosen = [target for target in TARGETS if not given.only or target.__name__ in given.only]
    pairs = [(target, sample) for target in chosen for sample in TARGETS[target]]
    if given.case is not None:
        spoiler = Spoiler(f"{given.seed} {given.case}", partial(print, file=sys.stderr))
        return attempt(*pairs[given.case % len(pairs)], spoiler)
    for pair in pairs:  # Sound input must work, and this loads all that the children need.
        attempt(*pair, Unspoiled(0, print))
    gc.freeze()
    counts, crashes, end = defaultdict(Counter), Counter(), time.monotonic() + given.seconds
    for case, (target, sample) in enumerate(itertools.islice(itertools.cycle(pairs), given.cases)):
        if time.monotonic() > end:
            break
        outcome, story = run_case(target, sample, f"{given.seed} {case}")
        if outcome not in ("used", "refused"):
            crashes[outcome] += 1
            if crashes[outcome] <= 2:
                print(f"{outcome}: case {case}, {target.__name__} {sample}: {story}", flush=True)
            outcome = "crashed"
        counts[target.__name__].update([outcome, "cases"])
    print(pd.DataFrame(counts, ["cases", "used", "refused", "crashed"]).fillna(0).astype(int).T)
    return int(bool(crashes))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # A killed child leaves its folder behind, so all are inside this one.
    with threadpool_limits(1), tempfile.TemporaryDirectory() as tempfile.tempdir:
        sys.exit(main())
