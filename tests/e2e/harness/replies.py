"""Assertions about the API's replies."""

import httpx


def assert_refused(response: httpx.Response, status: int, words: str) -> None:
    """For a refusal in the REST form, whose message must hold the words."""
    assert response.status_code == status, response.text[:300]
    assert response.json()["code"] == status
    assert words in response.json()["message"]
