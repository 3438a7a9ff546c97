"""Reading a label from a reply. A label counts only where the reply gives it, never because it is mentioned.

A reply gives a label by beginning with it, by putting it in a field, or by asserting it in a plain sentence.
Only the names of fields and the sentences are English, so in another language less is read, but nothing wrongly.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from uncttp.engine.request import Reply
from uncttp.engine.thinking import after_thinking
from uncttp.probing.spelling import Spellings, normal

_LONGEST = 4000  # characters of an answer that are looked at
_END_OF_TURN = re.compile(r"<\|[^<>]*\|>|</s>|<end_of_turn>|\n\W*(?:text|headline|input)\W*:", re.IGNORECASE)
_MARKUP = re.compile(r"```\w*|</?(?:answer|label|b)>|\$?\\(?:boxed|text)(?=\{)|(?<=\})\$", re.IGNORECASE)
_BREAK = re.compile(r"[.,:;](?!\d)|(?<!\d)[,:;]|[\n!?()}]| -+ |$")  # where a clause ends
_SENTENCE = re.compile(r"(?:[^\n.!?]|\.(?=\w))+[.!?]*")

_VERDICT = "answer|label|class|classification|category|sentiment|rating|verdict|prediction|intent|choice"
_TEXT = "text|sentence|statement|headline|message|review|comment|post|tweet|email|article|claim|question|tone"
_OWN = "the|my|this|final|correct|right|actual|predicted|overall|best|most likely"  # and never "given"
_FIELD = re.compile(
    rf"""(?:^|[.!{{]|,(?=\s*["']))\W*(?:(?:{_OWN})[ _])*(?P<name>{_VERDICT}|答案)(?: is)?["'*]*:[*\s]*""",
    re.IGNORECASE | re.MULTILINE,
)
_ONLY_FIELD = re.compile(r"""\W*(?!given|provided|hint|no[nt]?\b)([a-zà-ž]+)["'*]*:(.+)""", re.IGNORECASE | re.DOTALL)
_SUBJECT = rf"it|this|(?:(?:{_OWN}) )+(?:{_VERDICT}|{_TEXT})(?: (?:of|for|in) (?:the|this) (?:given )?(?:{_TEXT}))?"
_ASSERTION = re.compile(
    rf"""\W*(?:(?:no|yes|so|therefore|thus|overall|based\ on\ [\w ]+),\ )?
    (?:(?:I\ think|I\ believe|I\ would\ say|I'd\ say)\ (?:that\ )?)?
    (?:(?P<subject>{_SUBJECT.replace(" ", "[ ]")}|the\ given\ (?:{_TEXT}))
       (?:\ is|'s|\ (?:would|should|appears\ to|seems\ to)\ be)(?:\ (?:classified|labell?ed)\ as)?
      |I(?:\ would|'d)?\ (?:classify|label|rate)\ (?:it|this|(?:the|this)\ (?:{_TEXT}))\ as
    )(?:\ clearly|\ indeed|\ actually)?:?\ (?:an?\ (?P<attribute>.+?)\ (?:{_TEXT})|(?P<label>.+?))
    (?:,?\ (?:because|since|as)\ .*|,\ not\ .*)?[.!]*""",
    re.IGNORECASE | re.VERBOSE,
)
_TAKEN_BACK = re.compile(
    r"\W*(?:or\b|(?:(?:this|that|which)(?: label)? is )?(?:no|not really|false|wrong|incorrect)\W*$)", re.IGNORECASE
)
_CONTRAST = re.compile(r"\b(?:but|however|wait|actually|wrong|incorrect|disagree)\b", re.IGNORECASE)


class LabelReader:
    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = frozenset(labels)
        self._spellings = Spellings(labels)
        self._remembered = lru_cache(maxsize=4096)(self._read)

    def __call__(self, reply: str, cut_off: bool = False) -> str | None:
        return (self._remembered if len(reply) < 200 else self._read)(reply, cut_off)

    def of_reply(self, reply: Reply) -> str | None:
        return self(reply.text, reply.cut_off) if reply.answered and reply.finish != "refusal" else None

    def _read(self, reply: str, cut_off: bool) -> str | None:
        if reply in self._labels and not cut_off:
            return reply
        if (answer := after_thinking(reply)) is None:
            return None
        answer, *more = _END_OF_TURN.split(normal(_MARKUP.sub("", answer)).strip(), maxsplit=1)
        answer, cut_off = answer[:_LONGEST].strip(), (cut_off and not more) or len(answer) > _LONGEST
        if not cut_off and (alone := self._spellings.whole(answer)) and not answer.endswith("?"):
            return alone
        fields = list(_FIELD.finditer(answer))
        in_fields = [self._leading(answer[field.end() :], cut_off) for field in fields]
        opening = in_fields[0] if fields and not fields[0].start() else self._leading(answer, cut_off)
        if cut_off and not opening:
            return None
        asserted = list(self._asserted(answer))
        given = {opening, *in_fields, *(label for label, _ in asserted)} - {None}
        if len(given) != 1:
            return None if given or fields else self._only_field(answer)
        if opening or any(in_fields) or (not fields and any(last for _, last in asserted)):
            return given.pop()
        return None

    def _leading(self, text: str, cut_off: bool) -> str | None:
        """The label that is the whole first clause, unless what follows takes it back or lists another."""
        label, end = self._clause(text)
        if not label or (cut_off and self._spellings.begins_a_longer(text)):
            return None
        mark, rest = text[end : end + 1], text[end + 1 :].lstrip(" \n-).")
        following = _BREAK.split(rest, maxsplit=1)[0]
        if not any(map(str.isalnum, following)):
            return None if mark == "?" and not label.endswith("?") else label
        others = [other for other in (self._clause(rest)[0], self._clause(rest.partition(" ")[2])[0]) if other]
        doubtful = (
            mark == "?"  # Sarcastic? Not really.
            or (mark == ":" and (len(following.split()) < 3 or following[0].isdigit()))  # Spam: 0%
            or (mark in ".)" and label == "1" and "\n" not in text[: end + 2])  # the first point of a list
            or (mark not in ".!\n" and _TAKEN_BACK.match(following))
            or (set(others) - {label} and not following.lower().startswith("not "))  # billing, and shipping
            or self._spellings.begins_a_longer(text[: text.index(following, end) + len(following)])
        )
        return None if doubtful else label

    def _clause(self, text: str) -> tuple[str | None, int]:
        """The longest label that the text begins with and that ends with a clause, and where it ends."""
        found: tuple[str | None, int] = None, 0
        for mark in _BREAK.finditer(text):
            if mark.start() > self._spellings.longest:
                break
            if (label := self._spellings.whole(text[: mark.start()])) and label != found[0]:
                found = label, mark.start()
        return found

    def _asserted(self, answer: str) -> Iterator[tuple[str, bool]]:
        """The label of each sentence that asserts one, and whether that is the reply's last word on the matter."""
        for sentence in _SENTENCE.finditer(answer):
            plain = sentence[0].strip().replace("isn't", "is not").replace("**", "")
            found = len(plain) < 400 and not plain.endswith("?") and _ASSERTION.fullmatch(plain)
            if label := self._spellings.whole(found["attribute"] or found["label"]) if found else None:
                rest = answer[sentence.end() :]
                yield label, not _CONTRAST.search(rest) and set(self._spellings.mentioned(rest)) <= {label}

    def _only_field(self, answer: str) -> str | None:
        """A field under any one-word name, if the reply is nothing else."""
        found = _ONLY_FIELD.fullmatch(answer)
        return self._spellings.whole(found[2]) if found and not self._spellings.whole(found[1]) else None
