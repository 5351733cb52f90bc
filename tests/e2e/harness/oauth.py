"""A bare OAuth client."""

import base64
import hashlib
from typing import Any

import httpx

BACK = "http://localhost:4321/back"
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode()[:43]


class App:
    """An OAuth client whose steps a test can spoil one at a time."""

    def __init__(self, cluster: Any, client_id: str | None = None, **metadata: Any) -> None:
        self.cluster = cluster
        self.http = cluster.client(None)
        usual = {"redirect_uris": ["http://localhost/back"], "token_endpoint_auth_method": "none"}
        self.registered = {"client_id": client_id}
        if not client_id:
            self.registered = self.http.post("/register", json=usual | metadata).json()
        self.id = self.registered["client_id"]

    def authorize(self, form: Any = None, headers: Any = None, **changes: str) -> Any:
        query = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": BACK,
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
            "resource": f"{self.cluster.url}/mcp",
            "state": "a&b c",
        }
        form = form or {"key": self.cluster.key}
        return self.http.post("/authorize", params=query | changes, data=form, headers=headers)

    def answer(self, *arguments: Any, **changes: str) -> Any:
        location = httpx.URL(self.authorize(*arguments, **changes).headers["Location"])
        assert str(location.copy_with(query=None)) == BACK
        assert (location.params["state"], location.params["iss"]) == ("a&b c", self.cluster.url)
        return location.params

    def redeem(self, code: str, auth: Any = None, **changes: str) -> Any:
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER}
        return self.http.post("/token", data=form | {"client_id": self.id} | changes, auth=auth)

    def refresh(self, tokens: Any) -> Any:
        return self.redeem("", grant_type="refresh_token", refresh_token=tokens["refresh_token"])

    def sign_in(self, *arguments: Any, **changes: str) -> Any:
        return self.redeem(self.answer(*arguments, **changes)["code"]).json()

    def call(self, tokens: Any, tool: str = "sandboxes_list", **headers: str) -> Any:
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}}
        bearer = {"Authorization": f"Bearer {tokens['access_token']}"}
        return self.http.post("/mcp/v1", json=message, headers=bearer | headers)
