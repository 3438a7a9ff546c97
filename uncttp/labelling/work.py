"""The work of a run of `label`, from its rounds to its files."""

from pathlib import Path

from msgspec.structs import replace

from uncttp.classify.classifier_file import CLASSIFIER
from uncttp.engine.engine import Engine
from uncttp.errors import InputError, Stopped
from uncttp.files import digest
from uncttp.labelling import accuracy, label_file, outcome, wavering
from uncttp.labelling.asking import Asking
from uncttp.labelling.by_hand import ByHand
from uncttp.store.label_folder import TO_CHECK, bring_back, set_aside
from uncttp.store.label_summary import LabelSummary
from uncttp.store.run import Run
from uncttp.teaching.standing import Standing
from uncttp.threads import in_thread, to_the_end


async def label(run: Run, engine: Engine, *, shown: bool) -> None:
    asking = await in_thread(Asking, run, engine, shown=shown)
    by_hand = await in_thread(ByHand, run.path / TO_CHECK, asking.pile, run.manifest.task)
    work = _Work(asking, by_hand)
    aside = await to_the_end(work.begin)
    try:
        if not by_hand.is_begun:  # labels that a person is checking stay as they are
            await asking.retry_rejected()
        await asking.to_the_end()
        await work.check()
    except InputError:
        if aside and not engine.meter.input_tokens:
            await to_the_end(bring_back, aside, run.path)
        raise
    except Stopped:
        await work.keep()
        raise
    await work.keep()


class _Work:
    def __init__(self, asking: Asking, by_hand: ByHand) -> None:
        self._asking, self._by_hand, self._run = asking, by_hand, asking.run
        options = self._run.manifest.label
        assert options
        self._options, self._is_checked = options, False
        earlier = self._run.summary
        self._earlier = earlier if isinstance(earlier, LabelSummary) else LabelSummary(target=options.agreement)
        self._test, self._wavered = self._earlier.test, self._earlier.wavered

    def begin(self) -> Path | None:
        """Until it ends, the folder says that it has not. What was made for another request is set aside."""
        run, aside = self._run, None
        if self._asking.is_new:
            aside = set_aside(run.path)
            self._earlier, self._test, self._wavered = LabelSummary(target=self._options.agreement), None, None
        run.save_summary(replace(self._earlier, complete=False), [])
        return aside

    def _of(self, *more: object) -> str:
        ledger = self._asking.ledger
        return digest((ledger.of, ledger.agreement, ledger.codes().tobytes(), *more))

    def _forget_stale_checks(self) -> None:
        test = self._run.manifest.data.get("test")
        if self._test and not (test and self._test.of == self._of(test.fingerprint)):
            self._test = None
        if self._wavered and self._options.wavering and self._wavered.of != self._of(self._options.hint):
            self._wavered = None

    async def check(self) -> None:
        """Each check is made once for the same labels."""
        asking, test = self._asking, self._run.manifest.data.get("test")
        self._forget_stale_checks()
        if test and not self._test:
            standing = await in_thread(outcome.standing_of, asking)
            self._test = await accuracy.tested(asking, standing, self._of(test.fingerprint))
        if self._options.wavering and not self._wavered:
            self._wavered = await wavering.wavered(asking, self._of(self._options.hint))
        self._is_checked = True

    async def keep(self) -> None:
        asking = self._asking
        if not (asking.ledger.answer_of >= 0).any():
            await to_the_end(self._run.save_summary, replace(self._earlier, complete=False), [asking.engine.meter])
            return
        standing = await in_thread(outcome.standing_of, asking)
        await to_the_end(self._write, standing)

    def _write(self, standing: Standing) -> None:
        asking, run, ledger = self._asking, self._run, self._asking.ledger
        summary = outcome.summary_of(asking, standing, ended=asking.has_ended)
        label_file.write(run, asking.pile, ledger, standing, set(ledger.wavering.tolist()), summary)
        self._by_hand.write()
        is_current = self._earlier.complete and not asking.has_changed and (run.path / CLASSIFIER).exists()
        if ledger.rounds[0].done and not is_current:
            outcome.save_classifier(asking)
        self._forget_stale_checks()
        summary.unusable = summary.instances - len(asking.pile.ids)
        summary.test, summary.wavered, summary.checked = self._test, self._wavered, self._by_hand.checked(standing)
        run.save_summary(replace(summary, complete=self._is_checked), [asking.engine.meter])
