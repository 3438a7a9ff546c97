from hypothesis import given
from hypothesis import strategies as st

from uncttp.engine.providers.local.decoding import tree

prompt_sets = st.sets(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple), min_size=1, max_size=12)


@given(prompt_sets.map(sorted))
def test_every_prompt_gets_its_own_tokens_and_every_shared_run_is_decoded_once(prompts):
    nodes = tree.build(prompts, [0] * len(prompts))
    for sequence, prompt in enumerate(prompts):
        own = (nodes.first <= sequence) & (sequence < nodes.first + nodes.count)
        assert list(zip(nodes.positions[own], nodes.tokens[own], strict=True)) == list(enumerate(prompt))
        assert nodes.ends[sequence] == own.nonzero()[0][-1]
    prefixes = [prompt[: length + 1] for prompt in prompts for length in range(len(prompt))]
    assert len(nodes.tokens) == len(set(prefixes))
