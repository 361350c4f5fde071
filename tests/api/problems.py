def problem(response, status, code=None):
    """Checks that the reply is this problem, and gives its detail."""
    assert response.status_code == status, response.text[:1000]
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == status and body["title"] and body["code"]
    assert code in (None, body["code"])
    return body["detail"]
