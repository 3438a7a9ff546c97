"""The paper's Table 1 on its three data sets, and its probing figures on models of three sizes.

Run it again to resume. Flags that it does not know go to every uncttp command, such as --workers or --rpm.
"""

import json
import re
from pathlib import Path

from bench.common import TASKS, WORK, parser, read, smol, uncttp, write
from bench.findings import show_findings

options = parser(__doc__)
options.add_argument("--model", default=f"llama:{smol('360M')}", help="for Table 1")
options.add_argument("--also-probe", nargs="*", default=[f"llama:{smol(size)}" for size in ("135M", "1.7B")])
options.add_argument("--sizes", nargs=3, type=int, default=[0, 0, 0], help="train, validation, test; 0 for all")
options.add_argument("--probed", type=int, default=100, help="texts of each data set for those")
options.add_argument("--search", default="race")
options.add_argument("--out", default=WORK / "replication", type=Path)
given, flags = options.parse_known_args()

tables = []
for task in TASKS:
    tables.append(f'[[datasets]]\ntask = "{task}"')
    for key, split, size in zip(
        ("data", "validation", "test"), ("train", "validation", "test"), given.sizes, strict=True
    ):
        cut = write(given.out / "data" / task / f"{split}.csv", read(given.data / task / f"{split}.csv", size))
        tables.append(f"{key} = {json.dumps(str(cut.resolve()))}")
(grid := given.out / "grid.toml").write_text("\n".join(tables) + "\n")
uncttp("run", grid, "--model", given.model, "--search", given.search, "--out", given.out / "table-1", *flags)

runs = [given.out / "table-1"]
for model in given.also_probe:
    for task in TASKS:
        texts = write(given.out / "data" / task / "probed.csv", read(given.data / task / "train.csv", given.probed))
        runs.append(given.out / "probing" / re.sub(r"[^\w.]+", "-", f"{model} {task} {given.probed}"))
        uncttp("probe", texts, "--task", task, "--model", model, "--out", runs[-1], *flags)
uncttp("report", *runs, "--export", given.out / "export")
show_findings(runs)
