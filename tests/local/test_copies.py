import subprocess

import pytest

from kith.client.address import locate
from kith.client.errors import Unreachable
from kith.config import Settings
from kith.errors import Conflict
from kith.local import cluster, files, postgres
from tests.local.test_embedded_postgres import value

PID = "SELECT pg_read_file('postmaster.pid')"


@pytest.mark.parametrize("flags", ["-a", "-al", "-as"])
def test_a_client_finds_no_server_in_a_copy(tmp_path, monkeypatch, server, flags):
    original = files.home(tmp_path / "original")
    files.write(original, files.ADMIN_KEY, "key")
    with files.announce(original, files.SERVER_URL, server.url):
        subprocess.run(["cp", flags, original, tmp_path / "copy"], check=True)
        monkeypatch.setenv("KITH_DATA_DIR", str(tmp_path / "copy"))
        with pytest.raises(Unreachable, match="No server"):
            locate()
        (tmp_path / "link").symlink_to(original)
        monkeypatch.setenv("KITH_DATA_DIR", str(tmp_path / "link"))
        assert locate().url == server.url


def test_copies_leave_the_original_postgres_alone(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(cluster, "_CLAIM_SECONDS", 0.1)
    root = tmp_path_factory.mktemp("copies")
    original = root / "original"
    with postgres.serve(Settings(data_dir=original), fsync="off", autovacuum="off") as url:
        before = value(url, PID)
        subprocess.run(["cp", "-al", original / "postgres", files.home(root / "database")], check=True)
        for name, flags in {"copy": "-a", "hard": "-al", "earlier": "-al"}.items():
            subprocess.run(["cp", flags, original, root / name], check=True)
        assert postgres.find(root / "copy") is None
        with postgres.borrow(Settings(data_dir=root / "copy")) as other:
            assert value(other, PID).split()[0] != before.split()[0]

        (files.home(root / "soft") / "postgres").symlink_to(original / "postgres")
        # A copy that was made before the server started has no such file.
        (root / "earlier" / files.POSTGRES_URL).unlink()
        starts = dict.fromkeys(("hard", "earlier", "soft"), postgres.borrow) | {"database": postgres.serve}
        for name, start in starts.items():
            with pytest.raises(Conflict, match="links"), start(Settings(data_dir=root / name)):
                pass

        original.rename(root / "moved")
        with pytest.raises(Conflict, match="was moved"):
            postgres.find(root / "moved")
        (root / "moved").rename(original)
        assert postgres.find(original) == url
        assert value(url, PID) == before
