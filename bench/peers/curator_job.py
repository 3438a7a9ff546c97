"""Curator on its OpenAI back end, with its limits out of the way, and n=3 for the samples."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

folder, url = Path(sys.argv[1]), sys.argv[2]
os.environ.update(  # nothing but the simulated provider is called
    TELEMETRY_ENABLED="false",
    CURATOR_VIEWER="0",
    CURATOR_DISABLE_RICH_DISPLAY="1",
    CURATOR_CACHE_DIR=str(folder / "cache"),
    HF_HUB_OFFLINE="1",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    TIKTOKEN_CACHE_DIR=str(Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"),
)

from bespokelabs import curator  # noqa: E402


class Job(curator.LLM):
    return_completions_object = True

    def prompt(self, row):
        return row["prompt"]

    def parse(self, row, response):
        return {"answers": [choice["message"]["content"] for choice in response["choices"]]}


prompts = json.loads((folder / "prompts.json").read_text())
limits = {"base_url": url, "max_requests_per_minute": 10**7, "max_tokens_per_minute": 10**10}
answers = []
for kind, settings in {"greedy": {"temperature": 0}, "sampled": {"temperature": 0.7, "n": 3}}.items():
    job = Job("gpt-4o-mini", backend="openai", backend_params=limits, generation_params={"max_tokens": 16, **settings})
    answers += job([{"prompt": prompt} for prompt in prompts[kind]]).dataset["answers"]
(folder / "answers.json").write_text(json.dumps(answers))
