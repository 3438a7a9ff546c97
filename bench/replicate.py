"""The paper's probing figures, and the signals that find a model's errors, under both wordings of the hint.

With --table, the paper's whole Table 1 for one model instead. Run it again to resume. Flags that it does not know go
to every uncttp command, such as --workers or --rpm.
"""

import json
import re
from pathlib import Path

from bench.common import TASKS, WORK, parser, read, smol, uncttp, write
from bench.findings import show_gains, show_probing
from uncttp.engine.providers.local.llama.quantize import quantized


def table(model):
    lines = []
    for task in TASKS:
        lines.append(f'[[datasets]]\ntask = "{task}"')
        for key, split in {"data": "train", "validation": "validation", "test": "test"}.items():
            rows = read(given.data / task / f"{split}.csv", given.validation if split == "validation" else None)
            path = write(given.out / "data" / f"{task}-{split}.csv", rows)
            lines.append(f"{key} = {json.dumps(str(path.resolve()))}")
    (grid := given.out / "grid.toml").write_text("\n".join(lines) + "\n")
    uncttp("run", grid, "--model", model, "--search", "race", "--out", given.out / "table-1", *flags)
    uncttp("report", given.out / "table-1", "--export", given.out / "export")
    return given.out / "table-1"


def probe(model, hint, task):
    texts = write(given.out / "data" / f"{task}.csv", read(given.data / task / "train.csv", given.texts))
    out = given.out / re.sub(r"[^\w.]+", "-", f"{model.rpartition('/')[2]} {hint} {task} {given.texts}")
    uncttp("probe", texts, "--task", task, "--model", model, "--hint", hint, "--out", out, *flags)
    return out


options = parser(__doc__)
options.add_argument("--models", nargs="+", help="default: SmolLM2-1.7B and SmolLM3-3B, in Q4_0")
options.add_argument("--texts", type=int, default=100, help="of each data set, for the probes")
options.add_argument("--table", metavar="MODEL")
options.add_argument("--validation", type=int, help="for the table: the texts of each data set to search on")
options.add_argument("--out", default=WORK / "replication", type=Path)
given, flags = options.parse_known_args()
given.out.mkdir(parents=True, exist_ok=True)
if given.table:
    runs = [table(given.table)]
    show_gains(runs)
else:
    models = given.models or [f"llama:{quantized(m, 'q4_0')}" for m in (smol("1.7B"), "HuggingFaceTB/SmolLM3-3B")]
    runs = [probe(model, hint, task) for model in models for task in TASKS for hint in ("gentle", "paper")]
show_probing(runs)
