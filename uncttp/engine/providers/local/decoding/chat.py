"""Messages to tokens, through the model's own chat template if it has one."""

import json
import re
import secrets
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from uncttp.engine.providers.local.decoding.vocabulary import Vocabulary
from uncttp.engine.request import Message
from uncttp.engine.thinking import closing_of
from uncttp.errors import InputError

_SAMPLE = "A sample message."
# For a model with no template: each answer goes on from the line that asks for it.
_PLAIN = (
    "{% for m in messages %}"
    "{{ ' ' if m.role == 'assistant' else '' if loop.first else '\\n\\n' }}{{ m.content | trim }}"
    "{% endfor %}"
)
_FIXED_DAY = date(2024, 7, 26)  # some templates print today's date, which would change the prompt daily


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: object, ensure_ascii: bool = False, **how: Any) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **how)


class Chat:
    def __init__(self, vocabulary: Vocabulary, template: str | None = None) -> None:
        source = template or vocabulary.chat_template or _PLAIN
        self.vocabulary, self.is_plain = vocabulary, source is _PLAIN
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(
            vocabulary.template_variables,
            add_generation_prompt=True,
            enable_thinking=False,
            raise_exception=_refuse,
            strftime_now=_FIXED_DAY.strftime,
        )
        try:
            # The generation tags only mark the assistant's turns for training.
            self._template = environment.from_string(re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", source))
            sample = self._template.render(messages=[{"role": "user", "content": _SAMPLE}])
        except TemplateError as error:
            raise InputError(f"This model's chat template does not work: {error}") from error
        self.to_the_answer = _to_the_answer(sample.rpartition(_SAMPLE)[2], source)
        self._takes_system = self._shows_system()
        self._markers = set(vocabulary.marker_strings())
        controls = sorted(filter(None, {*vocabulary.control_strings(), *self._markers}), key=len, reverse=True)
        self._control = re.compile("(" + ("|".join(map(re.escape, controls)) or "(?!)") + ")")
        self._mark = secrets.token_hex(16)
        self.turn_ends = vocabulary.turn_ends | self._template_turn_end()
        self.tokens = lru_cache(maxsize=4)(self._tokens)  # a greedy request and its samples are neighbours

    def ends_a_reply(self, so_far: Sequence[int], token: int) -> bool:
        """A model with no template would go on to make up the next question, so its reply is one line."""
        if token in self.turn_ends:
            return True
        return self.is_plain and "\n" in self.vocabulary.text([token]) and bool(self.vocabulary.text(so_far).strip())

    def spellings(self, answer: str) -> list[tuple[int, ...]]:
        """The ways in which an answer may be tokenized, by what the prompt ends with.

        SentencePiece puts a space before a text that stands alone, but not at the start of a line. With no template,
        the answer goes on from a line, after a space.
        """
        tokenize, found = self.vocabulary.tokenize, []
        line = tokenize("\n")
        for text in [answer, f" {answer}"] if self.is_plain else [answer]:
            found.append(tokenize(text))
            if (after_a_line := tokenize(f"\n{text}"))[: len(line)] == line:
                found.append(after_a_line[len(line) :])
        return list(dict.fromkeys(map(tuple, found)))

    def _template_turn_end(self) -> set[int]:
        """The control token after an answer. The settings of a fine-tuned model often lack it."""
        turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _SAMPLE}]
        try:
            _, shown, ending = self._template.render(messages=turns, add_generation_prompt=False).rpartition(_SAMPLE)
        except TemplateError:
            return set()
        control = self._control.match(ending.lstrip()) if shown else None
        return set(self.vocabulary.tokenize(control[0], control=True)[-1:]) if control else set()

    def _shows_system(self) -> bool:
        turns = [{"role": "system", "content": _SAMPLE}, {"role": "user", "content": "?"}]
        try:
            return _SAMPLE in self._template.render(messages=turns)
        except TemplateError:
            return False

    def _tokens(self, messages: Sequence[Message]) -> tuple[int, ...]:
        if messages[0].role == "system" and not self._takes_system:
            messages = [Message("user", f"{messages[0].content}\n\n{messages[1].content}"), *messages[2:]]
        # A mark inside each control string of the user's keeps it apart from those of the template.
        turns = [{"role": message.role, "content": self._marked(message.content)} for message in messages]
        prompt = self._template.render(messages=turns) + self.to_the_answer
        tokens = []
        # Only a stretch between two control tokens that holds such a mark is tokenized apart from the rest.
        stretches = self._control.split(prompt) if self._mark in prompt else [prompt]
        for is_marked, parts in groupby(stretches, lambda part: self._mark in part):
            text = "".join(parts)
            tokens += self._as_text(text) if is_marked else self.vocabulary.tokenize(text, control=True)
        if (opening := self.vocabulary.opening) is not None and tokens[:1] != [opening]:
            tokens.insert(0, opening)
        return tuple(tokens)

    def _marked(self, text: str) -> str:
        return self._control.sub(lambda found: self._mark.join(found[0]), text)

    def _as_text(self, marked: str) -> list[int]:
        """A tokenizer has no switch that keeps a marker as text, so it gets each marker in two parts."""
        text = marked.replace(self._mark, "")
        cuts = [found.start() + 1 for found in self._control.finditer(text) if found[0] in self._markers]
        return [token for a, b in pairwise([0, *cuts, len(text)]) for token in self.vocabulary.tokenize(text[a:b])]


def _to_the_answer(ending: str, template: str) -> str:
    """What takes a prompt that ends so to where the answer starts, for models whose thinking cannot be turned off."""
    if ending.endswith("<|start|>assistant") and "<|channel|>" in template:
        return "<|channel|>final<|message|>"
    return closing_of(ending)
