"""The embedder and the language model that the settings name."""

from pydantic import AnyHttpUrl

from kith.config import Settings
from kith.errors import Invalid
from kith.providers import embedders
from kith.providers.endpoint import Endpoint
from kith.providers.minilm import MiniLM
from kith.providers.protocols import Embedder, LanguageModel

# By provider: its name in messages, its usual address, and its embedder.
_SERVERS = {
    "ollama": ("Ollama", "http://127.0.0.1:11434", embedders.ollama),
    "openai": ("The OpenAI-compatible server", "https://api.openai.com/v1", embedders.openai),
}


def make_embedder(settings: Settings) -> Embedder:
    provider, _, model = settings.embedder.strip().partition(":")
    if provider == "local":
        return MiniLM(model or None)
    url, timeout = _checked(settings.embedder_base_url, "KITH_EMBEDDER_BASE_URL"), settings.embedder_timeout
    if provider == "bedrock":
        from kith.providers.titan import titan

        return titan(model or None, endpoint_url=url, timeout=timeout)
    if provider not in _SERVERS or not model:
        raise Invalid(
            "invalid_setting",
            f"KITH_EMBEDDER is {settings.embedder!r}. "
            "Use `local[:REPOSITORY]`, `bedrock[:MODEL_ID]`, `ollama:MODEL` or `openai:MODEL`.",
        )
    server, usual_url, make = _SERVERS[provider]
    return make(
        model, Endpoint(server, "KITH_EMBEDDER", url or usual_url, settings.embedder_api_key, timeout)
    )


def make_model(settings: Settings) -> LanguageModel | None:
    if settings.llm is None:
        return None
    provider, _, model_id = settings.llm.strip().partition(":")
    if provider != "bedrock":
        raise Invalid(
            "invalid_setting",
            f"KITH_LLM is {settings.llm!r}. Use `bedrock` or `bedrock:MODEL_ID`, or unset it for none.",
        )
    url = _checked(settings.llm_base_url, "KITH_LLM_BASE_URL")
    # boto3 is slow to import, and most processes never need it.
    from kith.providers.bedrock import Bedrock

    return Bedrock(model_id or None, endpoint_url=url, timeout=settings.llm_timeout)


def _checked(url: str | None, setting: str) -> str | None:
    if url is not None:
        try:
            AnyHttpUrl(url)
        except ValueError:
            raise Invalid("invalid_setting", f"{setting} must be an http:// or https:// URL.") from None
    return url
