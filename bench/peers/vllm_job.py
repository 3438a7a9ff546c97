"""vLLM's offline API. A line of input is a list of chats. The answer is the seconds and the tokens that they took."""

import json
import os
import sys
import time

if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    from vllm import LLM, SamplingParams

    llm = LLM(**json.loads(sys.argv[1]), enable_prefix_caching=True, max_model_len=2048, disable_log_stats=True)
    tokenizer = llm.get_tokenizer()
    for line in sys.stdin:
        chats, prompts, how = json.loads(line), [], []
        for chat in chats:
            text = tokenizer.apply_chat_template(chat.pop("messages"), add_generation_prompt=True, tokenize=False)
            prompts.append({"prompt_token_ids": tokenizer.encode(text, add_special_tokens=False)})
            how.append(SamplingParams(**chat))
        llm.reset_prefix_cache()
        started = time.monotonic()
        outputs = llm.generate(prompts, how, use_tqdm=False)
        seconds = time.monotonic() - started
        print(json.dumps([seconds, sum(len(o.prompt_token_ids) - o.num_cached_tokens for o in outputs)]), file=answers)
