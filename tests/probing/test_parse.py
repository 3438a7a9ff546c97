import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import lines
from uncttp.probing.parse import LabelReader

SARCASM = ("sarcastic", "non-sarcastic")
HUMOR = ("humorous", "not humorous")
MOOD = ("positive", "neutral", "negative")
BANK = ("exchange_rate", "card_payment_wrong_exchange_rate", "reverted_card_payment?")


@pytest.mark.parametrize(
    ("labels", "reply", "expected"),
    [
        (SARCASM, "Sarcastic", "sarcastic"),
        (SARCASM, ' "NON-SARCASTIC".', "non-sarcastic"),
        (SARCASM, "**Answer:** _non sarcastic_", "non-sarcastic"),
        (SARCASM, "nonsarcastic", "non-sarcastic"),
        (SARCASM, "Non‑sarcastic", "non-sarcastic"),
        (SARCASM, "The text is not sarcastic.", "non-sarcastic"),
        (SARCASM, "It isn't really sarcastic", None),
        (SARCASM, "Sarcastic. Yes, sarcastic.", "sarcastic"),
        (SARCASM, "sarcastic or non-sarcastic", None),
        (SARCASM, "said sarcastically", None),
        (SARCASM, "<think>non-sarcastic?</think>\nsarcastic", "sarcastic"),
        (SARCASM, "maybe non-sarcastic</think>sarcastic", "sarcastic"),
        (SARCASM, "<think>this is sarcastic", None),
        (SARCASM, "", None),
        (SARCASM, "I cannot help with that.", None),
        (SARCASM, "I don't think this headline is sarcastic.", None),
        (SARCASM, "The text is not intended to be sarcastic.", None),
        (SARCASM, "The headline does not sound sarcastic.", None),
        (SARCASM, "**Sarcastic:** No", None),
        (SARCASM, "Is it sarcastic? No, it is plain.", None),
        (SARCASM, "Sarcastic: no one would say that.", None),
        (SARCASM, "I cannot determine whether the text is sarcastic.", None),
        (SARCASM, "There is nothing here that I would call sarcastic.", None),
        (SARCASM, "The choices are sarcastic or", None),
        (SARCASM, "Non-sarcastic. I can't see anything sarcastic in it.", "non-sarcastic"),
        (SARCASM, "You ask whether it is sarcastic or non-sarcastic. It is sarcastic.", "sarcastic"),
        (SARCASM, "It is not meant literally, so it is sarcastic", None),
        (SARCASM, "No, it is sarcastic because it does not", "sarcastic"),
        (HUMOR, "The text does not contain any humorous elements.", None),
        (HUMOR, "not humorous or humorous", None),
        (("spam", "ham"), "This doesn't look like spam.", None),
        (("spam", "ham"), "No spam", None),
        (("yes", "no"), "I have no idea.", None),
        (("yes", "no"), "No it is not.", None),
        (("yes", "no"), "Yes, there is no contradiction.", "yes"),
        (HUMOR, "Not humorous", "not humorous"),
        (HUMOR, "non-humorous", "not humorous"),
        (HUMOR, "This is humorous!", "humorous"),
        (MOOD, "not positive", None),
        (MOOD, "Negative\n\nIt opens as if it were positive, and then complains.", "negative"),
        (MOOD, 'The given label "positive" does not fit.', None),
        (MOOD, "The given label is positive.", None),
        (MOOD, "I weighed neutral and positive.\nAnswer: negative", "negative"),
        (MOOD, '```json\n{"reason": "not neutral", "label": "positive"}\n```', "positive"),
        (MOOD, "Der Text ist keineswegs positive.", None),
        (MOOD, "[THINK]positive?[/THINK]neutral", "neutral"),
        (MOOD, "analysisPerhaps positive.assistantfinalneutral", "neutral"),
        (MOOD, "<|START_RESPONSE|>neutral<|END_RESPONSE|>", "neutral"),
        (MOOD, "Positive - 10%\nNegative - 90%", None),
        (MOOD, "Positive: the text has no praise in it.", None),
        (MOOD, '"Positive", the label you gave, does not suit this text.', None),
        (MOOD, "Label: positive\nCorrected label: negative", "negative"),
        (MOOD, "Positive, but mostly negative.", None),
        (MOOD, "Negative, not positive.", "negative"),
        (MOOD, "Incorrect: positive", None),
        (MOOD, "The text is positive as well as negative.", None),
        (MOOD, "The text expresses a negative sentiment.", "negative"),
        (MOOD, "The writer only complains.\n\n**Negative**", "negative"),
        pytest.param(MOOD, "x" + "\n" * 200_000 + "y", None, id="stuck"),
        (("正面", "负面"), "正面，这个标签有误，应为负面。", None),
        (("positif", "négatif"), "Réponse : négatif", "négatif"),
        (("positiv", "negativ"), "Positiv - nein.", None),
        (BANK, "wrong_exchange_rate", None),
        (BANK, "reverted_card_payment", "reverted_card_payment?"),
        (MOOD, "positive, or perhaps neutral", None),
        (("positive", "very positive"), "It is very positive.", "very positive"),
        (("card_lost", "card_lost_abroad"), "Card lost abroad", "card_lost_abroad"),
        (("0", "1", "10"), "Label: 10.", "10"),
        (("0", "1"), "about 0.1", None),
        (("0", "1"), "0 (ham)", "0"),
        (("0", "1"), "0 (incorrect)", None),
        (MOOD, "Neutral (although the given label is negative)", "neutral"),
        (("None", "NA"), "none", "None"),
        (("A", "B"), "This is a case of B", None),
        (("C", "C++"), "It is C++.", "C++"),
        (("正面", "负面"), "这条评论是负面的。", None),
        (("讽刺", "非讽刺"), "这不是讽刺", None),
    ],
)
def test_reads_the_label_whatever_the_order_of_labels(labels, reply, expected):
    assert LabelReader(labels)(reply) == LabelReader(labels[::-1])(reply) == expected


@pytest.mark.parametrize(
    ("labels", "reply", "expected"),
    [
        (MOOD, 'The given label "positive" is incorrect. The text clearly expresses a', None),
        (MOOD, "Negative. The writer complains of the", "negative"),
        (MOOD, "The text is positive", None),
        (MOOD, "Okay, so this could be positive, or", None),
        (MOOD, "<|channel|>analysis<|message|>Positive. Or is", None),
        (("late", "late delivery of a parcel"), "late delivery of", None),
        (("late", "late delivery of a parcel"), "late", None),
    ],
)
def test_a_reply_that_was_cut_off_counts_only_if_it_began_with_a_whole_label(labels, reply, expected):
    assert LabelReader(labels)(reply, cut_off=True) == expected


def test_no_hard_reply_is_read_wrongly_and_few_are_missed(real_data):
    cases = lines(real_data.parent / "replies.jsonl")
    read = [(LabelReader(case["labels"])(case["reply"], case["finish"] == "length"), case) for case in cases]
    amiss = [label for label, case in read if label not in case["right"]]
    assert len(cases) > 150 and not any(amiss) and len(amiss) <= 3


label_sets = st.lists(st.text("bcdxyz", min_size=2, max_size=5), min_size=2, max_size=6, unique=True)


@given(label_sets, st.sampled_from(["{}", '"{}"', "**{}**", "The label is {}.", "<think>hm</think> {}"]), st.booleans())
def test_one_label_in_any_wrapping_is_found(labels, wrapping, shouted):
    assert LabelReader(labels)(wrapping.format(labels[0].upper() if shouted else labels[0])) == labels[0]


@given(label_sets)
def test_two_labels_are_no_answer(labels):
    assert LabelReader(labels)(f"{labels[0]} or {labels[1]}") is None


@given(st.lists(st.text(min_size=1, max_size=6), min_size=2, max_size=4, unique=True), st.text())
def test_any_reply_gives_a_label_or_none(labels, reply):
    assert LabelReader(labels)(reply) in (*labels, None)
