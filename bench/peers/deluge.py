"""lm-deluge with its SQLite cache, its limits out of the way, and n=3 for the samples."""

import json
import sys
from pathlib import Path

from lm_deluge import LLMClient
from lm_deluge.cache import SqliteCache
from lm_deluge.models import register_model

folder, url = Path(sys.argv[1]), sys.argv[2]
prompts = json.loads((folder / "prompts.json").read_text())
register_model(id="m", name="m", api_base=url, api_key_env_var="OPENAI_API_KEY")

answers = []
for kind, settings in {"greedy": {"temperature": 0}, "sampled": {"temperature": 0.7, "extra_body": {"n": 3}}}.items():
    client = LLMClient(
        "m",
        max_new_tokens=16,
        max_requests_per_minute=10**7,
        max_tokens_per_minute=10**10,
        max_concurrent_requests=64,
        cache=SqliteCache(str(folder / f"{kind}.db")),
        **settings,
    )
    for reply in client.process_prompts_sync(prompts[kind], show_progress=False):
        if reply.raw_response:
            answers.append([choice["message"]["content"] for choice in reply.raw_response["choices"]])
        else:  # its cache keeps only the first of the samples, which we let pass for all three
            answers.append([reply.completion] * (3 if kind == "sampled" else 1))
(folder / "answers.json").write_text(json.dumps(answers))
