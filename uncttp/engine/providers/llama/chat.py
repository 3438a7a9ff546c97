"""Messages to tokens, through the model's own chat template."""

import re
import secrets
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from uncttp.engine.providers.llama.model import Model
from uncttp.engine.request import Message
from uncttp.errors import InputError

_FIXED_DAY = date(2024, 7, 26)  # some templates print today's date, which would change the prompt daily


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


class Chat:
    def __init__(self, model: Model, template: str | None = None) -> None:
        source = template or model.chat_template
        if not source:
            raise InputError("This GGUF has no chat template. Use an instruct or chat model's GGUF.")
        self._model = model
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.globals.update(
            bos_token=model.spelling(model.bos),
            eos_token=model.spelling(model.eos),
            add_generation_prompt=True,
            enable_thinking=False,
            raise_exception=_refuse,
            strftime_now=_FIXED_DAY.strftime,
        )
        try:
            # The generation tags only mark the assistant's turns for training.
            self._template = environment.from_string(re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", source))
            self._template.render(messages=[{"role": "user", "content": "Hello"}])
        except TemplateError as error:
            raise InputError(f"This GGUF's chat template does not work: {error}") from error
        controls = sorted(filter(None, model.control_strings()), key=len, reverse=True)
        self._control = re.compile("(" + ("|".join(map(re.escape, controls)) or "(?!)") + ")")
        self._mark = secrets.token_hex(16)
        self.tokens = lru_cache(maxsize=4)(self._tokens)  # a greedy request and its samples are neighbours

    def _tokens(self, messages: Sequence[Message]) -> tuple[int, ...]:
        # A mark inside each control string of the user's keeps it apart from those of the template.
        turns = [{"role": message.role, "content": self._marked(message.content)} for message in messages]
        prompt = self._template.render(messages=turns)
        if self._mark in prompt:
            tokens = []
            for index, part in enumerate(self._control.split(prompt)):
                tokens += self._model.tokenize(part.replace(self._mark, ""), control=index % 2 == 1)
        else:
            tokens = self._model.tokenize(prompt, control=True)
        if self._model.adds_bos and tokens[:1] != [self._model.bos]:
            tokens.insert(0, self._model.bos)
        return tuple(tokens)

    def _marked(self, text: str) -> str:
        return self._control.sub(lambda found: self._mark.join(found[0]), text)
