from pathlib import Path

import pytest

import uncttp
from tests.helpers import pairs, save, stored

TASK = """
labels = ["good", "bad"]
system = "You sort {reviews}."
examples = "turns"

[descriptions]
Good = "The writer is pleased."
"""


def task(text):
    Path("task.toml").write_text(text)
    return "task.toml"


def test_the_system_prompt_and_descriptions_reach_every_setting_alike(provider, probe):
    probe(pairs(2), task=task(TASK))
    assert len(provider.seen) == 8
    for system, user in (seen.body["messages"] for seen in provider.seen):
        assert system == {"role": "system", "content": "You sort {reviews}."}
        assert user["content"].startswith("The labels mean:\n- good: The writer is pleased.\n\nYour job")


def test_examples_can_be_chat_turns_in_evaluation_and_in_predictions(provider, cli):
    save("data.csv", pairs(60))
    cli(f"run data.csv --task {task(TASK)} --model openai:m --out run --methods random")
    cli(f"predict run/examples.json {save('new.csv', [('fresh', 'good')])}")
    sent, chosen = provider.seen[-1].body["messages"], stored("run/examples.json")
    assert [turn["role"] for turn in sent] == ["system", "user", "assistant", "user", "assistant", "user"]
    assert [turn["content"] for turn in sent[2::2]] == [example["label"] for example in chosen["examples"]]
    assert "Your job" in sent[1]["content"] and sent[-1]["content"] == "Text: fresh\nAnswer:"
    assert chosen["messages"][:-1] == sent[:-1]


def test_another_system_prompt_is_another_run(provider, probe):
    probe(pairs(2), task=task(TASK), out="run")
    with pytest.raises(uncttp.InputError, match="prompts are different"):
        probe(pairs(2), task=task(TASK.replace("sort", "judge")), out="run")


@pytest.mark.parametrize(
    ("templates", "warned"),
    [
        ('plain = "Pick: {labels}."', True),
        ('guided_prompt = "{input} {label}"', True),
        ('plain = "Pick: {labels}."\nguided = "Pick: {labels}, with a hint."', False),
        ('input = "Review: {text}"', False),
    ],
)
def test_rewording_one_prompt_alone_gets_a_warning(provider, probe, caplog, templates, warned):
    probe(pairs(2), task=task(f"[templates]\n{templates}"))
    assert ("Reword both" in caplog.text) == warned


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[descriptions]\nfine = "x"', "describes 'fine'"),
        ('examples = "turns"\n[templates]\nplain_prompt = "{input} {examples}"', "must come after"),
        ('examples = "chat"', "examples"),
    ],
)
def test_a_task_that_cannot_be_meant_is_refused(provider, probe, text, said):
    with pytest.raises(uncttp.InputError, match=said):
        probe(pairs(2), task=task(text))
    assert not provider.counts.calls
