"""How many categories change with the wave size, the quantisation and the answer mode."""

import tempfile
from pathlib import Path

import uncttp
from bench.common import parser, read, show, smol
from uncttp.engine.providers.local.llama.models import pull
from uncttp.engine.providers.local.llama.quantize import quantized

options = parser(__doc__)
options.add_argument("--model", default=smol("135M"))
options.add_argument("--texts", type=int, default=100)
given = options.parse_args()
rows, gguf = read(given.data / "sarcasm" / "train.csv", given.texts), pull(given.model)


def probe(model=gguf, **settings):
    with tempfile.TemporaryDirectory() as out:
        where = {"out": out, "cache": Path(out) / "cache"}
        result = uncttp.probe(rows, task="sarcasm", model=f"llama:{model}", samples=0, **where, **settings)
        return list(result), result.summary["near_ties"]


first, near_ties = probe()
CHANGES = {
    "--wave 24": {"wave": 24},
    "Q8_0": {"model": quantized(given.model, "q8_0")},
    "--answers choice": {"answers": "choice"},
}
table = []
for name, change in CHANGES.items():
    moved = [a for a, b in zip(first, probe(**change)[0], strict=True) if a["category"] != b["category"]]
    table.append([name, len(moved), sum(min(row["margins"]) < 0.1 for row in moved)])
show([f"of {len(rows)} texts, {near_ties} with a near-tie", "categories changed", "of those, at a near-tie"], table)
