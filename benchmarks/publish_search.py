"""k-anonymity on ARX's copy of Adult, beside anjana and every node; each checked by pycanon."""

import json
import subprocess
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
from common import load_arx, parser, print_header, print_row, timed

import veilml
from veilml.publish.anonymity.optimal import cost

PEER = ["uv", "run", "-q", "--isolated", "--no-project", "--with", "anjana==1.2.3", "python"]
SALARY = {"sensitive": "salary-class"}
CONDITIONS = {
    "k = 5": SALARY,
    "l = 2": SALARY | {"l": 2},
    "t = 0.2": SALARY | {"t": 0.2},
    "entropy l = 3, occupation": {"sensitive": "occupation", "l": 3, "l_kind": "entropy"},
    "ordered t = 0.1, age": {"sensitive": "age", "t": 0.1},
}


def peer(folder, *call):
    (file := Path(folder, "call.json")).write_text(json.dumps(call, default=str))
    line = [*PEER, Path(__file__).with_name("publish_peer.py"), file]
    return json.loads(subprocess.check_output(line).splitlines()[-1])


def every_node(lattice, most_suppressed, loss):
    """With the same counting, and the same roll-up from finer nodes."""
    outcomes = ((node, lattice.outcome(node)) for node in np.ndindex(lattice.shape))
    allowed = (pair for pair in outcomes if pair[1].suppressed <= most_suppressed)
    return min(allowed, key=lambda pair: cost(lattice, *pair, loss))[0]


def run(frame, files, repeats=5, **options):
    files = {name: file for name, file in files.items() if name != options.get("sensitive")}
    given = {} if options.get("method") == "mondrian" or options.pop("built", False) else files

    def work():
        return veilml.anonymize(frame, list(files), 5, hierarchies=given, **options)

    runs = [timed(work) for _ in range(repeats)]
    return np.median([seconds for seconds, _ in runs]), runs[0][1]


def figures(seconds, result):
    return f"{result.report.discernibility:,}", f"{result.report.width_loss:.1%}", f"{seconds:.2f}"


def main():
    data = parser(__doc__).parse_args().data
    frame, files = load_arx(data)
    with tempfile.TemporaryDirectory() as folder:
        print_header("Method", "Suppression", "Discernibility", "Width loss", "Seconds")
        for share in (0, 0.05):
            shown, work = f"{share:.0%}", partial(run, frame, files, max_suppression=share)
            print_row("`optimal`", shown, *figures(*work()))
            with mock.patch("veilml.publish.anonymity.full_domain.optimal", every_node):
                print_row("Every lattice node", shown, *figures(*work()))
            loss, seconds = peer(folder, "anjana", data / "adult/arx/adult.csv", files, 100 * share)
            print_row("anjana", shown, f"{loss:,}", "", f"{seconds:.2f}")
            print_row("`datafly`", shown, *figures(*work(method="datafly")))
            print_row("`optimal`, `--loss width`", shown, *figures(*work(loss="width")))
            print_row("`optimal`, built hierarchies", shown, *figures(*work(built=True)))
        print_row("`mondrian`", "0%", *figures(*run(frame, files, method="mondrian")))
        checked = "pycanon's k", "l", "Entropy l", "t"
        print_header("Method", "Condition", "Discernibility", "Width loss", "Seconds", *checked)
        for method, name in product(("optimal", "datafly", "mondrian"), CONDITIONS):
            options = CONDITIONS[name] | {"method": method, "max_suppression": 0.05}
            seconds, result = run(frame, files, 1, **options)
            result.save(table := Path(folder, "table.csv"))
            found = peer(
                folder, "pycanon", table, result.recoding.roles.quasi, options["sensitive"]
            )
            print_row(
                f"`{method}`", name, *figures(seconds, result), *(f"{each:.4g}" for each in found)
            )


if __name__ == "__main__":
    main()
