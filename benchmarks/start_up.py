"""What a new user waits for: the help, and the demo."""

import subprocess
import sys
from functools import partial

import numpy as np
from common import parser, print_header, print_row, timed


def main():
    parser(__doc__).parse_args()
    run = partial(subprocess.run, check=True, capture_output=True)
    print_header("Command", "Runs", "Median, s", "Slowest, s")
    for word, count in (("--help", 20), ("demo", 3)):
        seconds = [timed(run, [sys.executable, "-m", "veilml", word])[0] for _ in range(count)]
        print_row(f"`veilml {word}`", count, f"{np.median(seconds):.3g}", f"{max(seconds):.3g}")


if __name__ == "__main__":
    main()
