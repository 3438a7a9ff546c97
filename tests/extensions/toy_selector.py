"""A selector that asks the model: its examples are texts that are still answered wrongly after one example."""

from uncttp.selectors.method import Contender, Method
from uncttp.selectors.pool import complete


async def contenders(given):
    candidates, prompter = given.pool.candidates, given.context.prompter
    shown = prompter.examples([candidates[0].instance])
    answers = await given.ask("finding hard texts", [prompter.plain(one.instance, shown) for one in candidates])
    hard = {one.id for one, answer in zip(candidates, answers, strict=True) if answer != one.label}
    members = given.pool.where(lambda one: one.id in hard)

    def select(pool, shots, chance):
        return complete(pool, {label: some[:shots] for label, some in members.items()}, shots, chance)

    return [Contender("still-wrong", select)]


METHOD = Method(name="still-wrong", description="It shows texts that are hard.", contenders=contenders)
