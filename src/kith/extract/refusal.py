"""How a guard says no."""

from kith.domain.claims import Drop


class Refused(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.drop = Drop(reason, detail)


def shown(words: str) -> str:
    return repr(words[:100])
