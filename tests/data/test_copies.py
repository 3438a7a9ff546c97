import random
import string

import pytest

from uncttp.data.copies import _ASCII_WORD, _WORD, families

CHANCE = random.Random(0)
WORDS = ["".join(CHANCE.choices(string.ascii_lowercase, k=6)) for _ in range(5000)]
TEXTS = [" ".join(CHANCE.sample(WORDS, 12)) for _ in range(200)]
FOOTER = " ".join(CHANCE.sample(WORDS, 60))


@pytest.mark.parametrize(
    "form",
    ["RT @someone: {}", "{}.", "[Ticket 4711] {}", "{} https://t.example/a1B2", f"Fwd: {{}}\n\n{FOOTER}", "{} thanks"],
)
def test_a_copy_is_of_its_texts_family_and_of_no_other(form):
    found = families([*TEXTS, *(form.format(text.upper()) for text in TEXTS)])
    assert found[:200] == found[200:] and len(set(found)) == 200


def test_a_long_shared_footer_makes_no_copies():
    assert len(set(families([f"{text}\n{FOOTER}" for text in TEXTS]))) == 200


def test_small_changes_do_not_chain_unlike_texts():
    found = families([" ".join(WORDS[start : start + 20]) for start in range(0, 900, 3)] + TEXTS)[:300]
    assert len(set(found)) < 150 and all(found[at] != found[at + 20] for at in range(280))


def test_short_texts_with_many_signatures_and_with_typing_errors_are_copies():
    chance = random.Random(0)
    names = [" ".join(chance.sample(WORDS, 4)) for _ in range(12)]

    def signed(text):
        slip = chance.randrange(len(text))
        return f"Hi {chance.choice(WORDS[:10])}, {text[:slip]}{text[slip + 1 :]}\nBest regards, {chance.choice(names)}"

    found = families([signed(text) for text in TEXTS for _ in range(3)])
    assert 200 <= len(set(found)) < 210 and len({(kind, at // 3) for at, kind in enumerate(found)}) == len(set(found))


def test_numbers_tell_short_texts_apart_and_scripts_without_spaces_have_copies():
    assert len(set(families(["room 12", "room 13", "12", "13", "?", "!", "👍", "👎"]))) == 8
    chinese = ["".join(chr(0x4E00 + CHANCE.randrange(3000)) for _ in range(25)) for _ in range(50)]
    found = families([*chinese, *(f"转发{text}" for text in chinese)])
    assert found[:50] == found[50:] and len(set(found)) == 50


def test_the_order_of_the_texts_does_not_matter():
    texts = [*TEXTS, *(f"RT {text}" for text in TEXTS[:50])]
    assert families(texts) == families(texts[::-1])[::-1]


def test_ascii_is_split_into_words_as_any_other_text_is():
    text = "a".join(map(chr, range(128))).casefold()
    assert _ASCII_WORD.findall(text) == _WORD.findall(text)
