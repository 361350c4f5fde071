"""Whether the language model answers, found out with one tiny call."""

import threading
import time
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

from kith.providers.protocols import LanguageModel, ModelError, Prompt

_PATIENCE_SECONDS = 10.0
# However often callers ask, a process makes one call in this time. A repair should show sooner.
_GOOD_FOR_SECONDS = 60
_BAD_FOR_SECONDS = 10

_PROMPT = Prompt("check", 'Set "ready" to true.', '{"text": "Are you ready?"}')
_SLOW = (
    "No answer yet. The model may be loading or busy, so ask again. "
    "If this lasts, check its server and KITH_LLM_BASE_URL."
)


class _Ready(BaseModel):
    ready: bool


@dataclass
class _Call:
    started: float = field(default_factory=time.monotonic)
    ended: threading.Event = field(default_factory=threading.Event)
    problem: str | None = _SLOW
    expires: float = float("inf")


class ModelCheck:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._call: _Call | None = None

    def problem(self, model: LanguageModel) -> str | None:
        """What to change, or None if the model answers."""
        with self._lock:
            if self._call is None or self._call.expires < time.monotonic():
                self._call = _Call()
                # The call outlives our patience, because Ollama stops loading a model that nobody waits for.
                threading.Thread(target=_ask, args=(model, self._call), daemon=True).start()
            call = self._call
        call.ended.wait(max(0, call.started + _PATIENCE_SECONDS - time.monotonic()))
        return call.problem


def _ask(model: LanguageModel, call: _Call) -> None:
    try:
        _Ready.model_validate(model.complete(_PROMPT, _Ready).data)
        call.problem = None
    except ModelError as error:
        call.problem = str(error)
    except ValidationError:
        call.problem = "The answer ignores its schema. KITH_LLM must name a model with structured output."
    finally:
        call.expires = time.monotonic() + (_BAD_FOR_SECONDS if call.problem else _GOOD_FOR_SECONDS)
        call.ended.set()
