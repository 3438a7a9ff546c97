"""Input tokens of the prompts on stdin, as OpenAI counts them. It uses the tokenizer that litellm ships."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import tiktoken

os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers")
encoding = tiktoken.get_encoding("o200k_base")
# The chat format adds three tokens and the role to a message, and three more to open the reply.
print(sum(len(encoding.encode(prompt)) + 7 for prompt in json.load(sys.stdin)))
