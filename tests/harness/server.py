"""The API on real uvicorn, in a thread of the test process."""

import socket
import threading
from contextlib import ExitStack, contextmanager
from uuid import uuid4

import uvicorn

from kith.app import create_app
from kith.orgs.orgs import create_org
from kith.runtime import build_runtime
from kith.worker.threads import Threads
from tests.harness.client import Api, eventually

_routes = []


class Server:
    def __init__(self, url, runtime, stack):
        self.url = url
        self.runtime = runtime
        self.settings = runtime.settings
        self._stack = stack

    def client(self, key, scope=None):
        client = Api(self.url, key, scope)
        self._stack.callback(client.close)
        return client

    def org(self, name=None):
        """An admin's client of a new org, whose name is the client's `org_name`."""
        name = name or f"org-{uuid4().hex[:12]}"
        client = self.client(create_org(self.runtime.engine, name))
        client.org_name = name
        return client


def _app(runtime):
    """FastAPI prepares each route on its first request. Routes hold no state, so later apps take the first one's."""
    app = create_app(runtime)
    if not _routes:
        _routes.extend(app.router.routes)
    app.router.routes[:] = _routes
    return app


@contextmanager
def run_server(settings, embedder=None, workers=True):
    with ExitStack() as stack:
        threads = Threads()
        wake = threads.wake if workers else lambda queues: None
        runtime = build_runtime(settings, settings.database_url, wake, embedder)
        stack.callback(runtime.engine.dispose)
        if workers:
            threads.start(runtime)
            stack.callback(threads.stop)

        # Without the protocol, asyncio leaves Nagle's algorithm on, and each reply waits 40 ms.
        listener = stack.enter_context(socket.socket(proto=socket.IPPROTO_TCP))
        listener.bind(("127.0.0.1", 0))
        config = uvicorn.Config(_app(runtime), log_config=None, access_log=False, timeout_graceful_shutdown=2)
        http = uvicorn.Server(config)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=http.run, args=([listener],), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, http, "should_exit", True)
        eventually(lambda: http.started or not thread.is_alive())
        assert http.started, "the server did not start"
        yield Server(url, runtime, stack)
