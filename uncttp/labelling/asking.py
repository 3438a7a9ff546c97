"""The rounds of a run of `label`: plan one, write it down, ask, and write down the answers."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from uncttp.classify.embedding.choosing import suited
from uncttp.classify.embedding.models import AUTO, NONE, folder_hash
from uncttp.classify.features import Embedder
from uncttp.data.task import Instance
from uncttp.engine.credentials import hidden
from uncttp.engine.engine import NOT_ASKED, Engine, Requests
from uncttp.engine.request import Request
from uncttp.engine.screen import CUT
from uncttp.errors import InputError, Stopped
from uncttp.files import digest
from uncttp.messages import option
from uncttp.reports.progress import counting
from uncttp.stats.marks import ERROR, REJECTED
from uncttp.store.label_folder import LEDGER
from uncttp.store.run import Run
from uncttp.teaching.ledger import UNASKED, Answer, Ledger, Round
from uncttp.teaching.pile import Pile
from uncttp.teaching.planner import Planner
from uncttp.teaching.pupil import Places
from uncttp.teaching.standing import Standing
from uncttp.threads import in_thread, to_the_end

log = logging.getLogger(__name__)

_FEW_ERRORS, _SHARE_OF_ERRORS = 3, 0.1  # with more of both, a round is not done, and the run stops
_TITLES = {"learn": "teaching the head", "check": "checking the head", "sweep": "asking about the doubtful texts"}


def _request_of(run: Run) -> str:
    manifest, options = run.manifest, run.manifest.label
    assert options
    embedding = folder_hash(options.embedding_model) or options.embedding_model
    asked = manifest.data["train"].fingerprint, hidden(manifest.identity), manifest.task.wording, manifest.answers
    return digest((*asked, manifest.probing.seed, embedding))


def stored_ledger(run: Run) -> Ledger | None:
    """None unless it is for what is asked now, or has ended with a higher agreement than that."""
    ledger, options = Ledger.read(run.path / LEDGER), run.manifest.label
    if not (options and ledger and ledger.rounds and ledger.of == _request_of(run)):
        return None
    if ledger.agreement > options.agreement and ledger.is_decided and ledger.rounds[-1].done:
        log.info(
            "%s was labelled for an agreement of %g, which is more. Those labels stay.", run.path, ledger.agreement
        )
        return ledger
    return ledger if ledger.agreement == options.agreement else None


def _embedding_model(run: Run) -> str | None:
    """It is tried out before anything is paid for. The default is done without if it cannot be loaded."""
    assert run.manifest.label
    if (named := run.manifest.label.embedding_model) == NONE:
        return None
    model = suited(named, (one.text for one in run.instances("train")))
    try:
        Embedder.of(model, run.manifest.model.cache_folder)
    except InputError as error:
        if named != AUTO:
            raise
        log.warning("The head learns from words alone, which takes more calls. %s", error)
        return None
    return model


class Asking:
    def __init__(self, run: Run, engine: Engine, *, shown: bool) -> None:
        manifest, options = run.manifest, run.manifest.label
        assert options
        self.run, self.engine, self.pile = run, engine, Pile(run.file("data/train.jsonl"), manifest.probing.seed)
        stored = stored_ledger(run)
        self.is_new, self.has_changed, self.has_ended = not stored, False, False
        self.ledger = stored or Ledger(
            of=_request_of(run),
            agreement=options.agreement,
            embedding_model=_embedding_model(run),
            answer_of=np.full(len(self.pile), -1, np.int32),
        )
        self.planner = Planner(
            self.ledger,
            self.pile,
            len(manifest.task.labels),
            manifest.model.cache_folder,
            partial(counting, shown=shown),
            batch=manifest.model.batch,
        )
        self._said, self._told_at = set[str](), 0

    async def retry_rejected(self) -> None:
        """A limit may have been raised since. An API that refuses a text twice is believed, unless it cut the text."""
        ledger = self.ledger
        again = np.setdiff1d(np.flatnonzero(ledger.codes() == REJECTED), ledger.refused_twice)
        await self._ask("asking again", again)
        reasons = [ledger.answers[place].rejected for place in ledger.answer_of[again]]
        if self.engine.screen and (twice := [at for at, why in enumerate(reasons) if why not in (None, CUT)]):
            ledger.refused_twice = np.hstack([ledger.refused_twice, again[twice]])
            await to_the_end(self.save)

    async def to_the_end(self) -> None:
        ledger = self.ledger
        await self._ask("asking again", np.flatnonzero(ledger.codes() == ERROR))
        while current := await self._next():
            await self._take(current)
        self.has_ended = True
        if errors := int((ledger.codes() == ERROR).sum()):
            raise Stopped(f"{errors:,} text(s) got no reply, such as: {self._first('error')}")

    async def _next(self) -> Round | None:
        ledger = self.ledger
        if ledger.rounds and not ledger.rounds[-1].done:
            return ledger.rounds[-1]
        if new := await in_thread(self.planner.next_round):
            ledger.rounds.append(new)
            await to_the_end(self.save)
            await in_thread(self._tell)
        return new

    async def _take(self, current: Round) -> None:
        ledger, lots = self.ledger, self.pile.sample_lots(current.attempt)
        drawn = np.flatnonzero(lots < current.rate)
        wanted = np.hstack([drawn, current.picks[lots[current.picks] >= current.rate]])
        title = _TITLES.get(current.kind, _TITLES["sweep"])
        await self._ask(f"round {len(ledger.rounds)}, {title}", wanted[ledger.codes()[wanted] == UNASKED])
        codes = ledger.codes()
        if (errors := int((codes[wanted] == ERROR).sum())) > max(_FEW_ERRORS, _SHARE_OF_ERRORS * len(wanted)):
            raise Stopped(f"{errors:,} text(s) got no reply, such as: {self._first('error')}")
        if not (codes[ledger.rounds[0].picks] >= 0).any():
            said = self._first("rejected") or self._first("error") or f"the reply {self._first('reply')!r:.200}"
            raise Stopped(f"None of the first {len(wanted):,} texts got a label. One got: {said}")
        if current.kind == "learn":
            current.learnt = current.picks[codes[current.picks] >= 0]
        current.done = True
        await to_the_end(self.save)

    def _first(self, part: str) -> str | None:
        held = (self.ledger.answers[place] for place in np.unique(self.ledger.answer_of) if place >= 0)
        return next((said for answer in held if (said := getattr(answer, part)) is not None), None)

    async def _ask(self, title: str, numbers: Places) -> None:
        if not len(numbers):
            return
        prompter, engine = self.run.prompter, self.engine
        try:
            await self.fill(title, lambda: map(prompter.plain, self.pile.texts(numbers)), len(numbers))
        except Stopped:  # Ctrl-C does not wait for this, as the cache has the replies
            await engine.reading(lambda: self._note(numbers))
            raise
        await engine.reading(lambda: self._note(numbers))

    async def fill(self, title: str, requests: Callable[[], Iterable[Request]], count: int) -> None:
        """The sample vouches only for the model that answered it, so a restart must not change that model."""
        prompter = self.run.prompter
        await self.engine.fill(title, lambda: map(prompter.repeatable, requests()), count, prompter.answer)

    def requests(self, text: Instance) -> Requests:
        return {"answer": self.run.prompter.plain(text)}

    def _note(self, numbers: Places) -> None:
        ledger, prompter = self.ledger, self.run.prompter
        index = {label: at for at, label in enumerate(prompter.labels)}

        def answers() -> Iterator[Answer | None]:
            for _, replies in self.engine.read(self.pile.texts(numbers), self.requests, prompter.answer):
                reply = replies["answer"][0]
                ledger.tokens = ledger.tokens[0] + reply.input_tokens, ledger.tokens[1] + reply.output_tokens
                label = index.get(prompter.answer(reply) or "") if reply.answered else None
                yield None if reply == NOT_ASKED else Answer(label, reply.said, reply.rejected, reply.error)

        ledger.note(numbers, answers())
        self.save()

    def save(self) -> None:
        self.ledger.save(self.run.path / LEDGER)
        self.has_changed = True

    def _tell(self) -> None:
        """Progress, each time that the calls have doubled, and once what a user may want to stop the run for."""
        ledger = self.ledger
        standing = Standing(ledger, self.pile, ledger.guesses)
        count, new = int(standing.asked.sum()), ledger.rounds[-1]
        asked, target = f"{count:,} of {len(self.pile):,} texts", f"{100 * ledger.agreement:g}%"
        if new.kind == "check":
            log.info("Asked about %s. The head has learnt enough, and is checked on a random sample.", asked)
        elif new.kind != "learn" and (to_ask := int((~standing.asked[new.picks]).sum())):
            log.info("Asked about %s. The promise needs %s more.", asked, f"{to_ask:,}")
        elif new.expected and count >= 2 * self._told_at:
            self._told_at = count
            log.info(
                "Asked about %s. The head expects to be wrong on %s of the rows.", asked, f"{1 - new.expected:.1%}"
            )
        if ledger.no_help and "no help" not in self._said:
            self._said.add("no help")
            log.warning(
                "After %s, a head predicts the model's answers no better than the commonest label does. So far it "
                "cannot help, and nearly every text may have to be asked about. Clearer labels may change that, and so "
                "may %s or another embedding model, if the texts are not in English.",
                *(asked, option("embedding_model", NONE)),
            )
        if "refusals" not in self._said and self.planner.is_out_of_reach(standing):
            self._said.add("refusals")
            log.warning(
                "After %s, the model has given no label to so many that an agreement of %s is out of reach. The run "
                "goes on, and will say what it can vouch for.",
                *(asked, target),
            )
        if not self._said & {"refusals", "crowded"} and (share := self.crowding(standing)):
            self._said.add("crowded")
            log.warning(
                "After %s, the model has given no label to about %s of them. Those never agree, which leaves the head "
                "little room at %s, so most texts may be asked about. %s would take far fewer calls.",
                *(
                    asked,
                    f"{share:.1%}",
                    target,
                    option("agreement", max(round(ledger.agreement - share - 0.005, 2), 0.5)),
                ),
            )

    def crowding(self, standing: Standing) -> float:
        sample = np.flatnonzero(standing.drawn)
        return self.planner.refusals().crowd(sample) if self.ledger.rounds[0].done else 0.0
