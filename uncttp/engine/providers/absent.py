"""The model of a fit that was given none, and so tries only the methods that make no call."""

from uncttp.engine.engine import Backend
from uncttp.engine.feed import Feed
from uncttp.engine.prices import Price
from uncttp.engine.providers import MODEL_FORMS, Provider, Resources
from uncttp.errors import InputError
from uncttp.messages import option


class Absent(Provider):
    def backend(self, resources: Resources) -> Backend:
        return self

    def price(self) -> Price:
        return Price(0, 0)

    async def serve(self, feed: Feed) -> None:
        raise InputError(f"Name a model with {option('model')}: {MODEL_FORMS}.")

    async def aclose(self) -> None:
        pass
