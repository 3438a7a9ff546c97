"""toy:WORD, a model that says good if a text holds the word, and else bad."""

from uncttp.engine.providers import Provider
from uncttp.engine.request import Reply


class Toy(Provider):
    def backend(self, resources):
        return ToyBackend(self.options.name, resources.meter)


class ToyBackend:
    def __init__(self, word, meter):
        self.word, self.meter = word, meter

    async def serve(self, feed):
        while job := await feed.next():
            text = job.request.messages[-1].content.rpartition("Text: ")[2].partition("\n")[0]
            feed.deliver(job.keys, [Reply("good" if self.word in text else "bad")] * len(job.keys))
            self.meter.requests += 1

    async def aclose(self):
        pass
