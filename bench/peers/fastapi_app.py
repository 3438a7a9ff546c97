"""The server that an engineer would write: FastAPI, sentence-transformers and scikit-learn, with a fit's own heads.

FIT names the fit's folder. STYLE is `threads` or `inline` for a plain route, or `batched` for one with a queue.
"""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from scipy import sparse, special
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

FIT, STYLE = Path(os.environ["FIT"]), os.environ["STYLE"]
saved = json.loads((FIT / "classifier.json").read_bytes())["classifier"]
recipe, labels = saved["recipe"], saved["task"]["labels"]
arrays = {name: np.ascontiguousarray(array) for name, array in np.load(next(FIT.glob("classifier-*.npz"))).items()}
heads = {name: (arrays[head["weights"]], arrays[head["bias"]]) for name, head in recipe["heads"].items()}
encoders = {
    head: (SentenceTransformer(recipe[part]["model"], device="cpu"), recipe[part].get("prefix"))
    for head, part in (("embedding", "embedder"), ("second-embedding", "second"))
    if part in recipe
}
shared = {"n_features": 2**21, "alternate_sign": False, "norm": None, "dtype": np.float32}
hashers = [
    HashingVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), **shared),
    HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **shared),
]
columns, idf = arrays[recipe["words"]["columns"]], arrays[recipe["words"]["idf"]]
column_of = np.full(2**22, -1, np.int32)
column_of[columns] = np.arange(len(columns))


def words(texts):
    halves = []
    for offset, hasher in zip((0, 2**21), hashers, strict=True):
        counts = hasher.transform(texts)
        at = column_of[counts.indices + offset]
        values = (1 + np.log(counts.data)) * idf[at] * (at >= 0)
        halves.append(normalize(sparse.csr_matrix((values, at.clip(0), counts.indptr), (len(texts), len(columns)))))
    return normalize(halves[0] + halves[1])


def predictions(texts):
    features = {"tfidf": words(texts)} | {
        head: model.encode(texts, prompt=prefix, normalize_embeddings=True, show_progress_bar=False)
        for head, (model, prefix) in encoders.items()
    }
    logits = arrays[recipe["bias"]] + sum(features[name] @ weights + bias for name, (weights, bias) in heads.items())
    return [{"label": labels[row.argmax()], "confidence": float(row.max())} for row in special.softmax(logits, axis=1)]


waiting = asyncio.Queue()


async def in_batches():
    while True:
        batch = [await waiting.get(), *(waiting.get_nowait() for _ in range(waiting.qsize()))]
        found = iter(await asyncio.to_thread(predictions, [text for texts, _ in batch for text in texts]))
        for texts, answer in batch:
            answer.set_result([next(found) for _ in texts])


@asynccontextmanager
async def lifespan(_):
    task = asyncio.create_task(in_batches())
    yield
    task.cancel()


class Texts(BaseModel):
    texts: list[str]


def threads(body: Texts):
    return {"predictions": predictions(body.texts)}


async def inline(body: Texts):
    return {"predictions": predictions(body.texts)}


async def batched(body: Texts):
    waiting.put_nowait((body.texts, answer := asyncio.Future()))
    return {"predictions": await answer}


app = FastAPI(lifespan=lifespan)
app.post("/predict")({route.__name__: route for route in (threads, inline, batched)}[STYLE])
