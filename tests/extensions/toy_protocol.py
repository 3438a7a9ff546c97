"""A protocol with a fourth setting, in which the given label is "unknown"."""

from uncttp.probing.ttp import Ttp


class FourSettings(Ttp):
    settings = (*Ttp.settings, "unknown_label")

    def requests(self, instance):
        return {**super().requests(instance), "unknown_label": self.prompter.guided(instance, "unknown")}
