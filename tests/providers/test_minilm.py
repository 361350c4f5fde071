"""The local embedder, with the real model."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from kith.config import Settings
from kith.errors import Unavailable
from kith.providers.factory import make_embedder

TEXTS = ["Ines wants yearly invoices.", "She prefers annual billing.", "The cat sat on the roof.", "", "大阪"]


@pytest.fixture(scope="module")
def embedder():
    """Unlike the shared one, it remembers no vector."""
    return make_embedder(Settings())


def test_vectors_are_unit_and_near_in_meaning(embedder):
    vectors = embedder.embed(TEXTS)
    assert (vectors.shape, vectors.dtype) == ((5, 384), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2
    assert embedder.embed([]).shape == (0, 384)


def test_a_vector_depends_on_its_text_alone(embedder):
    fresh = make_embedder(Settings())
    with ThreadPoolExecutor(4) as pool:
        alone = np.vstack(list(pool.map(fresh.embed, ([text] for text in TEXTS))))
    assert np.array_equal(alone, embedder.embed(TEXTS))


def test_256_tokens_are_read(embedder):
    within, changed, beyond, unchanged = embedder.embed(
        ["tea " * count + word for count in (253, 254) for word in ("cat", "law")]
    )
    assert not np.array_equal(within, changed)
    assert np.array_equal(beyond, unchanged)


def test_another_local_model_has_a_space_of_its_own(embedder):
    unquantised = make_embedder(Settings(embedder="local:Xenova/all-MiniLM-L6-v2"))
    likeness = (unquantised.embed(TEXTS[:3]) * embedder.embed(TEXTS[:3])).sum(axis=1)
    assert unquantised.name != embedder.name and unquantised.dimensions == 384
    assert all(0.9 < one < 0.9999 for one in likeness)


def test_a_folder_holds_a_model_or_is_told_what_it_lacks(embedder, tmp_path):
    def embed():
        return make_embedder(Settings(embedder=f"local:{tmp_path}")).embed(TEXTS[:3])

    with pytest.raises(Unavailable, match="has no tokenizer"):
        embed()
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"), tmp_path)
    (tmp_path / "model.onnx").write_text("Half a file")
    with pytest.raises(Unavailable, match="could not be loaded"):
        embed()
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), tmp_path)
    assert (embed() * embedder.embed(TEXTS[:3])).sum(axis=1).min() > 0.9


def test_a_local_model_reads_its_prefixes(embedder):
    prefixed = make_embedder(Settings(embedder_query_prefix="query: ", embedder_passage_prefix="passage: "))
    found = np.vstack([prefixed.embed(["tea"], queries=True), prefixed.embed(["tea"])])
    assert np.array_equal(found, embedder.embed(["query: tea", "passage: tea"]))
    assert prefixed.name != embedder.name


class _BrokenHub(BaseHTTPRequestHandler):
    """Announces a file, and sends none of it."""

    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"Content-Length": "1000", "ETag": '"a1"', "X-Repo-Commit": "a" * 40}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()


def test_a_download_that_breaks_off_is_a_clear_error(tmp_path):
    code = "import time; time.sleep = lambda _: None; from kith.config import Settings; "
    code += "from kith.providers.factory import make_embedder as m; m(Settings()).embed(['a'])"
    with ThreadingHTTPServer(("127.0.0.1", 0), _BrokenHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        ran = subprocess.run(
            [sys.executable, "-c", code], env=os.environ | env, capture_output=True, text=True, check=False
        )
        hub.shutdown()
    assert "Unavailable: tokenizer.json of the embedding model" in ran.stderr


def test_a_malformed_repository_is_named():
    with pytest.raises(Unavailable, match="KITH_EMBEDDER"):
        make_embedder(Settings(embedder="local:not a/repository/name")).embed(["text"])


def test_embedding_starts_no_telemetry(tmp_path):
    """ONNX Runtime's telemetry keeps a queue of events in the cache folder."""
    from huggingface_hub.constants import HF_HOME

    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    code = "from kith.config import Settings; from kith.providers.factory import make_embedder as m; "
    folders = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "HF_HOME": HF_HOME}
    subprocess.run([sys.executable, "-c", code + "m(Settings()).embed(['a'])"], env=env | folders, check=True)
    assert list(tmp_path.rglob("*onnxruntime*")) == []
