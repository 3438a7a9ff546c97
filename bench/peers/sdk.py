"""The script that one would write with the openai SDK alone. It has no cache."""

import asyncio
import json
import sys
from pathlib import Path

import openai

folder, url = Path(sys.argv[1]), sys.argv[2]
prompts = json.loads((folder / "prompts.json").read_text())


async def main():
    client, room = openai.AsyncOpenAI(base_url=url), asyncio.Semaphore(64)

    async def ask(prompt, **settings):
        async with room:
            reply = await client.chat.completions.create(
                model="m", messages=[{"role": "user", "content": prompt}], max_tokens=16, **settings
            )
        return [choice.message.content for choice in reply.choices]

    calls = [ask(prompt, temperature=0) for prompt in prompts["greedy"]]
    return await asyncio.gather(*calls, *(ask(prompt, temperature=0.7, n=3) for prompt in prompts["sampled"]))


(folder / "answers.json").write_text(json.dumps(asyncio.run(main())))
