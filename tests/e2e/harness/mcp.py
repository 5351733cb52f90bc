"""MCP over bare HTTP, for tests of the tools. Tests of the protocol use the official SDKs."""

from typing import Any

import httpx


class ToolError(Exception):
    """A result with `isError`; the message is its text."""


class Mcp:
    def __init__(self, http: httpx.Client, path: str = "/mcp") -> None:
        self._http = http
        self._path = path

    def request(self, method: str, /, **params: Any) -> Any:
        """Returns the whole JSON-RPC response."""
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        response = self._http.post(self._path, json=message)
        assert response.status_code == 200, response.text
        return response.json()

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """Returns the tool's structured result, or raises ToolError."""
        response = self.request("tools/call", name=tool, arguments=arguments)
        assert "result" in response, response
        result = response["result"]
        if result.get("isError"):
            raise ToolError(result["content"][0]["text"])
        return result["structuredContent"]
