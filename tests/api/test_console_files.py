import pytest

from kith.orgs.keys import create_key


def test_me_names_the_org_the_role_and_the_scope(server, api):
    admin = {"org": api.org_name, "role": "admin", "scope": "default", "bound": False}
    assert api.read("/v1/me") == admin
    assert api.scope("team").read("/v1/me") == admin | {"scope": "team"}
    bound = server.client(create_key(server.runtime.engine, api.org_name, "read", "ines"))
    assert bound.read("/v1/me") == admin | {"role": "read", "scope": "ines", "bound": True}


@pytest.mark.parametrize("path", ["/console", "/console/", "/console/index.html", "/console/main.js"])
def test_the_console_needs_no_key_and_carries_its_policy(api, path):
    response = api.get(path, headers={"Authorization": ""})
    assert response.status_code == 200
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


@pytest.mark.parametrize(
    "path", ["nothing.js", "pages", "%2e%2e/serving.py", "a%00b", "x" * 5000], ids=lambda path: path[:20]
)
def test_only_the_consoles_own_files_are_served(api, path):
    assert api.get(f"/console/{path}").status_code == 404
