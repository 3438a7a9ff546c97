"""The default embedding model on ONNX Runtime, beside sentence-transformers, in alternating rounds."""

import time
from statistics import median

import numpy as np
from sentence_transformers import SentenceTransformer

from bench.common import parser, read, show
from uncttp.classify.embedding.encoder import Encoder
from uncttp.classify.embedding.models import ENGLISH

texts = [text for text, _ in read(parser(__doc__).parse_args().data / "banking" / "test.csv")]
ours, peer = Encoder(ENGLISH), SentenceTransformer(ENGLISH, device="cpu")
ways = {"uncttp": ours.encode} | {
    f"sentence-transformers, batches of {size}": lambda some, size=size: peer.encode(some, batch_size=size)
    for size in (32, 128)
}


def seconds(encode, some):
    started = time.perf_counter()
    encode(some)
    return time.perf_counter() - started


gap, rounds = np.abs(ours.encode(texts) - peer.encode(texts)).max(), {name: [] for name in ways}
for _ in range(3):
    for name, encode in ways.items():
        rounds[name].append(
            [len(texts) / seconds(encode, texts), 1000 * median(seconds(encode, [one]) for one in texts[:200])]
        )
rows = [[name, *(f"{figure:.1f}" for figure in np.median(found, axis=0))] for name, found in rounds.items()]
show(["", "texts a second in bulk", "ms for one text"], rows)
print(f"\nNo two values differ by more than {gap:.1e}.")
