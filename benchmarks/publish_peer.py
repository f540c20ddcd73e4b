"""Runs anjana or pycanon for publish_search.py, in an environment with their pinned pandas."""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from anjana.anonymity import k_anonymity
from pycanon import anonymity


def by_anjana(table, hierarchies, percent):
    frame = pd.read_csv(table, sep=";", dtype=str)
    levels = {
        name: dict(pd.read_csv(file, sep=";", header=None, dtype=str))
        for name, file in hierarchies.items()
    }
    start = time.perf_counter()
    result = k_anonymity(frame, [], list(levels), 5, percent, levels)
    seconds, sizes = time.perf_counter() - start, result.groupby(list(levels)).size()
    return int(sizes @ sizes) + len(frame) * (len(frame) - len(result)), seconds


def by_pycanon(table, quasi, sensitive):
    frame = pd.read_csv(table, dtype=dict.fromkeys(quasi, str), keep_default_na=False)
    measures = anonymity.l_diversity, anonymity.entropy_l_diversity, anonymity.t_closeness
    k = anonymity.k_anonymity(frame, quasi)
    return [float(k), *(float(measure(frame, quasi, [sensitive])) for measure in measures)]


if __name__ == "__main__":
    tool, *arguments = json.loads(Path(sys.argv[1]).read_text())
    print(json.dumps({"anjana": by_anjana, "pycanon": by_pycanon}[tool](*arguments)))
