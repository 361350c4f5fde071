import pytest

from kith.client import Client


@pytest.fixture
def client(server, api):
    with Client(server.url, api.key) as client:
        yield client
