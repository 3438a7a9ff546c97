"""The share of a rate limit that is used, and the rows that faults cost. Replies take 200 ms."""

import tempfile
from pathlib import Path

from bench.common import counts, numbered, parser, read, show, uncttp, write
from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.server import in_a_process

RPM, TPM = 6000, 400_000
CASES = {
    "requests, told": (Behaviour(rpm=RPM, headers=False), ["--rpm", RPM]),
    "requests, from headers": (Behaviour(rpm=RPM), []),
    "requests, from 429s alone": (Behaviour(rpm=RPM, headers=False), []),
    "tokens, told": (Behaviour(tpm=TPM, headers=False), ["--tpm", TPM]),
    "tokens, from headers": (Behaviour(tpm=TPM), []),
    "tokens, from 429s alone": (Behaviour(tpm=TPM, headers=False), []),
}


def probe(behaviour, *flags):
    behaviour.latency = 0.2
    with tempfile.TemporaryDirectory() as name, in_a_process(behaviour) as url:
        data = write((folder := Path(name)) / "data.csv", rows)
        where = ["--base-url", url, "--cache", folder / "cache", "--out", folder / "run"]
        uncttp("probe", data, "--task", "sarcasm", "--model", "openai:m", "--model-id", "m", *where, *flags)
        return counts(url), (folder / "run" / "probes.jsonl").read_text().splitlines()


options = parser(__doc__)
options.add_argument("--texts", type=int, default=1500)
options.add_argument("--cases", nargs="*", default=list(CASES))
given = options.parse_args()
rows = list(numbered(read(given.data / "sarcasm" / "train.csv"), given.texts))
table = []
for name in given.cases:
    behaviour, flags = CASES[name]
    seen, clean = probe(behaviour, *flags)
    used = seen["answered"] / RPM if behaviour.rpm else seen["charged_tokens"] / TPM
    share = 60 * used / (seen["last_at"] - seen["first_at"])  # from the first call to the last
    table.append([name, f"{share:.1%}", f"{seen['refused'] / seen['calls']:.2%}"])
seen, faulty = probe(Behaviour(fault_rate=0.2))
show(["limit", "share used", "refused"], table)
lost = sum(a != b for a, b in zip(clean, faulty, strict=True))
show(["calls", "failed", "rows lost or wrong"], [[seen["calls"], seen["faults"], lost]])
