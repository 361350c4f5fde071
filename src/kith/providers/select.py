"""The embedder and the language model that the settings name."""

from pydantic import AnyHttpUrl

from kith.config import Settings
from kith.errors import Invalid
from kith.providers.minilm import MiniLM
from kith.providers.protocols import Embedder, LanguageModel


def make_embedder(settings: Settings) -> Embedder:
    if settings.embedder != "local":
        raise Invalid("invalid_setting", f"KITH_EMBEDDER is {settings.embedder!r}. Use `local`, or unset it.")
    return MiniLM()


def make_model(settings: Settings) -> LanguageModel | None:
    if settings.llm is None:
        return None
    provider, _, model_id = settings.llm.strip().partition(":")
    if provider != "bedrock":
        raise Invalid(
            "invalid_setting",
            f"KITH_LLM is {settings.llm!r}. Use `bedrock` or `bedrock:MODEL_ID`, or unset it for none.",
        )
    if settings.llm_base_url is not None:
        try:
            AnyHttpUrl(settings.llm_base_url)
        except ValueError:
            raise Invalid(
                "invalid_setting", "KITH_LLM_BASE_URL must be an http:// or https:// URL."
            ) from None
    # boto3 is slow to import, and most processes never need it.
    from kith.providers.bedrock import Bedrock

    return Bedrock(model_id or None, endpoint_url=settings.llm_base_url, timeout=settings.llm_timeout)
