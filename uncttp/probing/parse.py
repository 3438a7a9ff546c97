"""Reading a label from a reply. A label counts only where the reply gives it, never because it is mentioned.

A reply gives a label by beginning with it, by putting it in a field or in a last paragraph of its own, or by asserting
it in a plain sentence. Only English sentences are understood, so in another language less is read.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from uncttp.engine.request import Reply
from uncttp.engine.thinking import after_thinking
from uncttp.probing.spelling import Spellings, normal

PARSER = 2  # raise it when any reply comes to be read otherwise: stored rows are then read again

_LONGEST = 4000  # characters of an answer that are looked at
_MOST_FIELDS = 8
_NOISE = re.compile(r"([\W_]{20})[\W_]+")  # a model that is stuck on one mark would make the patterns below slow
_END_OF_TURN = re.compile(r"<\|[^<>]*\|>|</s>|<end_of_turn>|\n\W*(?:text|headline|input|review)\W*:", re.IGNORECASE)
_MARKUP = re.compile(
    r"\A(?:\s*<\|[^<>]*\|>)+|```\w*|</?(?:answer|label|sentiment|category|b)>|\$?\\(?:boxed|text)(?=\{)|(?<=\})\$",
    re.IGNORECASE,
)
_BREAK = re.compile(r"[.,:;](?!\d)|(?<!\d)[,:;]|[\n!?()}]| -+ | (?=because )|$")  # where a clause ends
_SENTENCE = re.compile(r"(?:[^\n.!?]|\.(?=\w))+[.!?]*")

_VERDICT = "answer|label|class|classification|category|sentiment|rating|verdict|prediction|intent|choice|topic|result"
_ELSEWHERE = "antwort|réponse|respuesta|resposta|risposta|antwoord|etiqueta|étiquette|ответ|答案|回答|标签|答え"
_TEXT = "text|sentence|statement|headline|message|review|comment|post|tweet|email|article|claim|question|tone"
_OWN = (
    "the|my|this|final|correct|right|actual|predicted|overall|best|most likely|corrected|revised"  # and never "given"
)
_FIELD = re.compile(
    rf"""(?:^|[.!{{]|,(?=\s*["']))\W*(?:(?:{_OWN}|{_VERDICT})[ _]){{0,3}}(?:{_VERDICT}|{_ELSEWHERE})"""
    r"""(?: is)?["'*]*(?: ?:|\n)[*\s]*""",
    re.IGNORECASE | re.MULTILINE,
)
_OF_THE_TEXT = rf"(?: expressed)? (?:of|for|in) (?:the|this) (?:\w+ )?(?:{_TEXT})"
_SUBJECT = rf"it|this|(?:(?:{_OWN}) )+(?:{_VERDICT}|{_TEXT})(?:{_OF_THE_TEXT})?"
_ASSERTION = re.compile(
    rf"""\W*(?:(?:no|yes|so|therefore|thus|overall|based\ on\ [\w ]+),\ )?
    (?:(?:I\ think|I\ believe|I\ would\ say|I'd\ say)\ (?:that\ )?)?
    (?:(?P<subject>{_SUBJECT.replace(" ", "[ ]")}|the\ given\ (?:{_TEXT}))
       (?:\ is|'s|\ (?:expresses|conveys|has)(?=\ an?\ )
         |\ (?:would|should|appears\ to|seems\ to)\ be)(?:\ (?:classified|labell?ed)\ as)?
      |I(?:\ would|'d)?\ (?:classify|label|rate)\ (?:it|this|(?:the|this)\ (?:{_TEXT}))\ as
    )(?:\ clearly|\ indeed|\ actually)?:?\ (?:an?\ (?P<attribute>.+?)\ (?:{_TEXT}|sentiment)|(?P<label>.+?))
    (?:,?\ (?:because|since|as\ (?:it|the(?!\ label)))\ .*|,\ not\ .*)?[.!]*""",
    re.IGNORECASE | re.VERBOSE,
)
_DENIAL = r"wrong|mistake|incorrect|disagree|(?:not|n't) (?:agree|match|fit|correct|right)"
_TAKEN_BACK = re.compile(
    rf"\W*(?:(?:wait|actually|hmm+)\b|I can(?:not|'t) (?:help|assist)"
    rf"|(?:(?:this|that|which)(?: label)? )?(?:is |does ?)?(?:{_DENIAL}))",
    re.IGNORECASE,
)
_NO_RIVAL = re.compile(r"\Anot [\w -]+|given label (?:is|being|was|of) [\w -]+|\bno (?=\w)", re.IGNORECASE)
_NEGATED = re.compile(r"\W*(?:or\b|(?:no|not really|false)\W*$)", re.IGNORECASE)
_CONTRAST = re.compile(rf"\b(?:but|however|wait|actually)\b|{_DENIAL}", re.IGNORECASE)


class LabelReader:
    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = frozenset(labels)
        self._spellings = Spellings(labels)
        self._remembered = lru_cache(maxsize=4096)(self._read)

    def __call__(self, reply: str, cut_off: bool = False) -> str | None:
        return (self._remembered if len(reply) < 200 else self._read)(reply, cut_off)

    def of_reply(self, reply: Reply) -> str | None:
        if not reply.answered or reply.finish == "refusal":
            return None
        if reply.finish == "stop" and reply.text in self._labels:  # as nearly all are
            return reply.text
        return self(reply.text, reply.cut_off)

    def _read(self, reply: str, cut_off: bool) -> str | None:
        if reply in self._labels and not cut_off:
            return reply
        if (answer := after_thinking(reply)) is None:
            return None
        answer = _NOISE.sub(r"\1\n", normal(_MARKUP.sub("", answer)).strip())
        answer, *more = _END_OF_TURN.split(answer, maxsplit=1)
        answer, cut_off = answer[:_LONGEST].strip(), (cut_off and not more) or len(answer) > _LONGEST
        if not cut_off and (alone := self._spellings.whole(answer)) and not answer.endswith("?"):
            return alone
        fields = list(islice(_FIELD.finditer(answer), _MOST_FIELDS))
        in_fields = [self._leading(answer[field.end() :], cut_off) for field in fields]
        opening = in_fields[0] if fields and not fields[0].start() else self._leading(answer, cut_off)
        if cut_off and not opening:
            return None
        asserted = list(self._asserted(answer))
        closing = None if cut_off else self._closing(answer)
        given = {opening, closing, *in_fields, *(label for label, _ in asserted)} - {None}
        firm = opening or any(in_fields) or (not fields and (closing or any(last for _, last in asserted)))
        return given.pop() if firm and len(given) == 1 else None

    def _leading(self, text: str, cut_off: bool) -> str | None:
        """The label that is the whole first clause, unless what follows takes it back or lists another."""
        label, end = self._clause(text)
        if not label or (cut_off and self._spellings.begins_a_longer(text)):
            return None
        mark, rest = text[end : end + 1], text[end + 1 :].lstrip(" \n-).")
        following = _BREAK.split(rest, maxsplit=1)[0]
        if mark == "?" and not label.endswith("?"):  # Sarcastic? Not really.
            return None
        if not any(map(str.isalnum, rest)):
            return None if mark == ":" and rest.strip('*"}\n ') else label
        closed = mark in ".!\n}" or following.startswith('"')  # as a sentence is, or a value in JSON
        rivals = _NO_RIVAL.sub("", rest)
        others, sentence = set(self._spellings.mentioned(rivals)) - {label}, rivals.partition(".")[0]
        # In any language, a word or two after a label may be a verdict on it. After a number, they are its name.
        brief = len(re.findall(r"\w+", rest.partition(".")[0])) < 3 and any(map(str.isalnum, sentence))
        tagged = brief and mark != "," and not cut_off and not label.isdigit()
        qualified = others or tagged or text[0] in "\"'“" or following[:1].isdigit() or re.search(_DENIAL, sentence)
        doubtful = (
            mark == ":"  # a heading, or the name of a field
            or (mark in ".)" and label.isdigit() and (label == "1" or others) and "\n" not in text[: end + 2])  # a list
            or (qualified and not closed)
            or (_NEGATED.match(following) and mark not in ".!")
            or _TAKEN_BACK.match(following)
            or self._stands_alone(rest, besides=label)  # a list, or a correction
            or self._spellings.begins_a_longer(text[: text.index(following, end) + len(following)])
        )
        return None if doubtful else label

    def _stands_alone(self, text: str, besides: str) -> bool:
        """Whether another label is a clause by itself."""
        return any(self._spellings.whole(clause) not in (None, besides) for clause in _BREAK.split(text))

    def _closing(self, answer: str) -> str | None:
        before, _, last = answer.rpartition("\n\n")
        label = self._spellings.whole(last) if before.rstrip().endswith((".", "!")) and "?" not in last else None
        return None if not label or self._stands_alone(before, besides=label) else label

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
