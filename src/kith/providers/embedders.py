"""Embedders on other machines: what they share, and the protocols of Ollama and OpenAI."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kith.providers.protocols import ModelError
from kith.providers.server import ModelServer

# Longer than any passage, and within 8,192 tokens in every script. OpenAI and Titan refuse more.
_MAX_CHARACTERS = 2000
# Few enough for a server without a GPU to answer in time.
_TEXTS_A_CALL = 32
# pgvector stores no longer vector.
_MAX_DIMENSIONS = 16_000


class RemoteEmbedder:
    """`call` gives a list of numbers for each text."""

    is_local = False

    def __init__(self, name: str, call: Callable[[list[str]], Any]) -> None:
        self.name = name
        self.dimensions: int | None = None
        self._call = call

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # Servers refuse an empty text.
        sendable = [text.strip()[:_MAX_CHARACTERS] or "." for text in texts]
        batches = [sendable[start : start + _TEXTS_A_CALL] for start in range(0, len(texts), _TEXTS_A_CALL)]
        if not batches:
            return np.empty((0, self.dimensions or 0), np.float32)
        try:
            vectors = np.vstack([_unit(self._call(batch), len(batch)) for batch in batches])
        except (ValueError, TypeError, LookupError) as error:
            raise ModelError(
                f"{self.name} did not give one usable vector for each text. KITH_EMBEDDER must name an "
                "embedding model, and KITH_EMBEDDER_BASE_URL its server."
            ) from error
        self.dimensions = vectors.shape[1]
        return vectors


def _unit(rows: Any, count: int) -> NDArray[np.float32]:
    vectors = np.array(rows, np.float32)
    if vectors.ndim != 2 or len(vectors) != count or vectors.shape[1] > _MAX_DIMENSIONS:
        raise ValueError("wrong shape")
    lengths: NDArray[np.float32] = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise ValueError("no direction")
    return vectors / lengths


def ollama(model: str, server: ModelServer) -> RemoteEmbedder:
    def call(texts: list[str]) -> Any:
        return server.post("/api/embed", {"model": model, "input": texts, "truncate": True})["embeddings"]

    # Ollama reads a name without a tag as this one.
    return RemoteEmbedder(f"ollama:{model.removesuffix(':latest')}", call)


def openai(model: str, server: ModelServer) -> RemoteEmbedder:
    def call(texts: list[str]) -> Any:
        reply = server.post("/embeddings", {"model": model, "input": texts, "encoding_format": "float"})
        # Some compatible servers leave out an index of 0.
        items = sorted(reply["data"], key=lambda item: dict(item).get("index", 0))
        return [item["embedding"] for item in items]

    return RemoteEmbedder(f"openai:{model}", call)
