"""Whether the language model or the embedder answers, found out with one tiny call."""

import threading
import time
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

from kith.providers.protocols import Embedder, LanguageModel, ModelError, Prompt, TimedOut

_WAIT_SECONDS = 10.0
# However often callers ask, a process reuses a result for this long. A failure expires sooner, so that a repair shows.
_GOOD_FOR_SECONDS = 60
_BAD_FOR_SECONDS = 10

_PROMPT = Prompt("check", 'Set "ready" to true.', '{"text": "Are you ready?"}')
_SLOW = (
    "No answer yet. The model may be loading or busy, so ask again. "
    "If this lasts, check its server and KITH_LLM_BASE_URL."
)


class _ProbeAnswer(BaseModel):
    ready: bool


@dataclass
class _Probe:
    started: float = field(default_factory=time.monotonic)
    ended: threading.Event = field(default_factory=threading.Event)
    problem: str | None = _SLOW
    expires: float = float("inf")


class ModelCheck:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._probe: _Probe | None = None

    def problem(self, model: LanguageModel) -> str | None:
        """What to change, or None if the model answers."""
        with self._lock:
            if self._probe is None or self._probe.expires < time.monotonic():
                self._probe = _Probe()
                # The call goes on after the wait ends, because Ollama stops loading a model that nobody waits for.
                threading.Thread(target=_ask, args=(model, self._probe), daemon=True).start()
            probe = self._probe
        probe.ended.wait(max(0, probe.started + _WAIT_SECONDS - time.monotonic()))
        return probe.problem


def _ask(model: LanguageModel, probe: _Probe) -> None:
    try:
        _ProbeAnswer.model_validate(model.complete(_PROMPT, _ProbeAnswer).data)
        probe.problem = None
    except ModelError as error:
        probe.problem = str(error)
    except ValidationError:
        probe.problem = "The answer ignores its schema. KITH_LLM must name a model with structured output."
    finally:
        probe.expires = time.monotonic() + (_BAD_FOR_SECONDS if probe.problem else _GOOD_FOR_SECONDS)
        probe.ended.set()


def outage(error: ModelError, embedder: Embedder, model: LanguageModel | None) -> str | None:
    """How the provider fails for everybody, or None if it answers a tiny call, so that the input is at fault."""
    try:
        if error.provider == "embedder":
            embedder.embed(["ready"])
        elif model:
            model.complete(_PROMPT, _ProbeAnswer)
    except ModelError as again:
        return symptom(again) if again.retryable else None
    return None


def symptom(error: ModelError) -> str:
    """Every org sees this. So it has none of the provider's own words, which may quote a text."""
    if isinstance(error, TimedOut):
        return f"The {error.provider} does not answer in time."
    return f"The {error.provider} {f'answers {error.status}' if error.status else 'cannot be reached'}."
