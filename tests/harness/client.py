"""An HTTP client with shortcuts for the calls that must succeed."""

import time
from urllib.parse import quote

import httpx


def eventually(check, seconds=30):
    """Waits until `check` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.03)
    return found


def ok(response):
    assert response.status_code == 200, f"{response.status_code} from {response.url}: {response.text[:2000]}"
    return response.json()


class Api(httpx.Client):
    def __init__(self, url, key, scope=None):
        headers = {"Authorization": f"Bearer {key}"} | ({"Kith-Scope": scope} if scope else {})
        # Plain HTTP on loopback: loading the certificate store would cost more than most tests.
        super().__init__(base_url=url, headers=headers, timeout=90, trust_env=False, verify=False)
        self.key = key
        self._scoped = []

    def scope(self, name):
        self._scoped.append(Api(self.base_url, self.key, name))
        return self._scoped[-1]

    def close(self):
        for client in self._scoped:
            client.close()
        super().close()

    def save(self, **body):
        return ok(self.post("/v1/memory/save", params={"wait": 30}, json=body))

    def batch(self, items):
        """The whole reply, `{"items": [...]}`."""
        return ok(self.post("/v1/memory/save/batch", params={"wait": 30}, json={"items": list(items)}))

    def document(self, **body):
        return ok(self.post("/v1/context/save", params={"wait": 30}, json=body))

    def recall(self, **body):
        return ok(self.post("/v1/recall", json=body))

    def read(self, path, /, **params):
        return ok(self.get(path, params=params or None))

    def record(self, ref, /, **params):
        return self.read(f"/v1/records/{quote(ref, safe='')}", **params)

    def pages(self, path, /, **params):
        """The items of all pages, as one list."""
        params = {"limit": 1000} | params
        page = self.read(path, **params)
        items = page["items"]
        while page["nextCursor"]:
            page = self.read(path, **params, cursor=page["nextCursor"])
            items += page["items"]
        return items

    def edges(self, **params):
        return self.pages("/v1/edges", **params)

    def settle(self, seconds=60):
        """Waits until no job is pending, and gives the status."""

        def idle():
            status = self.read("/v1/status")
            # To count a long backlog often would slow the work on it.
            time.sleep(min(status["pendingJobs"] / 1000, 1))
            return status["pendingJobs"] == 0 and status

        return eventually(idle, seconds)
