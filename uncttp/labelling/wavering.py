"""Unc-TTP on the texts that were asked about: hint other labels, and list those on which the model gives way."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.engine.engine import Replies, Requests, trouble
from uncttp.engine.request import Reply
from uncttp.errors import Stopped
from uncttp.labelling.asking import Asking
from uncttp.probing.protocol import Ranking
from uncttp.probing.rivals import Rivals
from uncttp.store import ranked_list
from uncttp.store.label_folder import WAVERING
from uncttp.store.label_summary import Wavered
from uncttp.store.run import Run

_HINTS = 2  # for a text, at most
_HEADER = ["id", "text", "rows", "model_answer", "gave_way_to", "wavering", "label"]


def hints_a_text(run: Run) -> int:
    return min(_HINTS, len(run.prompter.labels) - 1)


class Hinting:
    def __init__(self, run: Run) -> None:
        assert run.manifest.label
        self._count, self._rivals = hints_a_text(run), Rivals(run.prompter)
        self._hinted = run.prompter.hinting(run.manifest.label.hint)

    def requests(self, text: Instance, reply: Reply) -> Requests:
        """By the label that each hints."""
        return {label: self._hinted(text, label) for label in self._rivals.of(text, reply)[: self._count]}


async def wavered(asking: Asking, of: str) -> Wavered:
    run, engine, ledger, pile, prompter = asking.run, asking.engine, asking.ledger, asking.pile, asking.run.prompter
    numbers, hinting = np.flatnonzero(ledger.codes() >= 0), Hinting(run)

    def hints(pair: tuple[tuple[int, Instance], Replies]) -> Requests:
        (number, text), replies = pair
        own = replace(replies["answer"][0], text=ledger.answers[ledger.answer_of[number]].reply or "", error=None)
        return hinting.requests(text, own)

    def answered() -> Iterator[tuple[tuple[int, Instance], Replies]]:
        return engine.read(
            zip(numbers.tolist(), pile.texts(numbers), strict=True), lambda pair: asking.requests(pair[1])
        )

    def tally(path: Path) -> Wavered:
        scored, followed, given = dict[int, tuple[float, list[object]]](), 0, 0
        for ((number, text), _), replies in engine.read(answered(), hints, prompter.answer):
            if error := trouble(replies)[1]:
                raise Stopped(f"Some hints got no reply, such as: {error}")
            own, rows = prompter.labels[ledger.answers[ledger.answer_of[number]].code], int(pile.rows[number])
            answers = {hint: found for hint, draws in replies.items() if (found := prompter.answer(draws[0]))}
            followed, given = followed + sum(hint == found for hint, found in answers.items()), given + len(answers)
            if others := [found for found in answers.values() if found != own]:
                share = round(len(others) / len(replies), 4)
                scored[number] = (
                    share + rows / (1 + len(pile.ids)),
                    [text.id, text.text, rows, own, others[0], share, ""],
                )
        ranked_list.write(Ranking(WAVERING, _HEADER, scored.values()), path)
        ledger.wavering = np.array(list(scored), np.int_)
        asking.save()
        return Wavered(of, len(numbers), len(scored), followed / given if given else None)

    requests = lambda: (request for pair in answered() for request in hints(pair).values())  # noqa: E731
    await asking.fill("hinting", requests, len(numbers) * hints_a_text(run))
    return await engine.reading(lambda: tally(run.path / WAVERING))
