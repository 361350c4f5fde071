"""Ollama's, OpenAI's and Titan's embedding calls on loopback, refusing what the real ones are documented to.

A text's vector is the sum of a random one for each of its words, which each model draws anew.
"""

import json
import re
import threading
import zlib
from functools import cache
from http.server import ThreadingHTTPServer
from urllib.parse import unquote

import numpy as np

from tests.standins.bedrock import Reply, _Handler

KEY = "sk-standin"


@cache
def _word(model, word, size):
    return np.random.default_rng(zlib.crc32(f"{model} {word}".encode())).standard_normal(size)


def vector(model, text, size):
    return sum(_word(model, word, size) for word in re.findall(r"\w+", text.lower()) or [""])


class Embedders:
    def __init__(self):
        self.size = 32
        self.texts = []
        # A function from the texts of a call to the Reply that replaces its answer, or to None.
        self.fault = lambda texts: None

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.respond = self._respond
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def settings(self, embedder):
        url = f"{self.url}/v1" if embedder.startswith("openai") else self.url
        return {"embedder": embedder, "embedder_base_url": url, "embedder_api_key": KEY}

    def _respond(self, path, headers, body):
        request, authorization = json.loads(body), headers.get("Authorization", "")
        texts = request.get("input") or [request["inputText"]]
        if reply := self.fault(texts):
            return reply
        self.texts += texts
        if route := re.fullmatch(r"/model/([^/]+)/invoke", path):
            return _titan(unquote(route[1]), request, authorization)
        vectors = [vector(request["model"], text, self.size).tolist() for text in texts]
        if path == "/api/embed":
            return Reply({"model": request["model"], "embeddings": vectors})
        if path == "/v1/embeddings":
            return _openai(texts, vectors, authorization)
        return Reply({"error": "404 page not found"}, 404)


def _openai(texts, vectors, authorization):
    if authorization != f"Bearer {KEY}":
        message = f"Incorrect API key provided: {authorization.removeprefix('Bearer ')}."
        return Reply({"error": {"message": message, "code": "invalid_api_key"}}, 401)
    if len(texts) > 2048 or not all(0 < len(text) < 30_000 for text in texts):
        return Reply({"error": {"message": "Invalid input.", "type": "invalid_request_error"}}, 400)
    data = [{"object": "embedding", "index": index, "embedding": one} for index, one in enumerate(vectors)]
    return Reply({"object": "list", "data": data[::-1]})


def _titan(model, request, authorization):
    size, text = request.get("dimensions", 1024), request["inputText"]
    if not authorization.startswith("AWS4-HMAC-SHA256"):
        return Reply({"message": "Not signed."}, 403, "UnrecognizedClientException")
    unknown = set(request) - {"inputText", "dimensions", "normalize", "embeddingTypes"}
    if unknown or size not in (256, 512, 1024) or not 0 < len(text) <= 50_000:
        return Reply({"message": "Malformed input request."}, 400, "ValidationException")
    return Reply({"embedding": vector(model, text, size).tolist(), "inputTextTokenCount": len(text.split())})
