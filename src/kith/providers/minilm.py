"""The default embedder: all-MiniLM-L6-v2, quantised, on this machine's CPU."""

import threading
from collections.abc import Sequence

import numpy as np
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError
from numpy.typing import NDArray

from kith.errors import Unavailable

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DIMENSIONS = 384
MAX_TOKENS = 256


class MiniLM:
    name = f"all-MiniLM-L6-v2-int8@{REVISION[:7]}"
    dimensions = DIMENSIONS

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._network: _Network | None = None

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.empty((len(texts), DIMENSIONS), np.float32)
        # Quantisation takes its scale from the whole input, so in a batch a text's vector would depend on
        # the others. One at a time is also no slower on a CPU, and needs the least memory.
        for row, text in enumerate(texts):
            vectors[row] = self._loaded().vector(text)
        return vectors

    def _loaded(self) -> "_Network":
        # Not in the constructor: a session does not survive a fork.
        with self._lock:
            if self._network is None:
                self._network = _Network()
            return self._network


class _Network:
    def __init__(self) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(_fetch("tokenizer.json"))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Callers bring their own threads. A pool here would compete with them and with Postgres.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            _fetch("onnx/model_quantized.onnx"), options, providers=["CPUExecutionProvider"]
        )

    def vector(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenizer.encode(text, encode_special_tokens=True).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: NDArray[np.float32] = self._session.run(None, inputs)[0][0].mean(axis=0)
        mean /= np.linalg.norm(mean)
        return mean


def _fetch(filename: str) -> str:
    # The downloader may call the hub even where the file is cached.
    if isinstance(cached := try_to_load_from_cache(REPOSITORY, filename, revision=REVISION), str):
        return cached
    try:
        return hf_hub_download(REPOSITORY, filename, revision=REVISION)
    except (OSError, HfHubHTTPError) as error:
        raise Unavailable(
            "embedder_unavailable",
            f"The embedding model {REPOSITORY} could not be downloaded: {error} Allow access to Hugging Face "
            "once, or point HF_HOME at a cache that holds the model.",
        ) from error
