"""MCP over bare HTTP, for tests of the tools. Tests of the protocol use the official SDKs."""

from typing import Any

import httpx

TOOLSETS = {"Fleet": "/mcp", "Bound": "/mcp/sandbox", "Code": "/mcp/code", "Named": "/mcp/named"}


class ToolError(Exception):
    """A result with `isError`; the message is its text."""


class Mcp:
    def __init__(self, http: httpx.Client, path: str = "/mcp", **headers: str) -> None:
        """A header's hyphens are written as underscores."""
        self._http = http
        self._path = path
        self._headers = {name.replace("_", "-"): value for name, value in headers.items()}

    def request(self, method: str, /, **params: Any) -> Any:
        """Returns the whole JSON-RPC response."""
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        response = self._http.post(self._path, json=message, headers=self._headers)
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

    def refusal(self, tool: str, /, **arguments: Any) -> str:
        """Returns the text of a call that must fail."""
        try:
            result = self.call(tool, **arguments)
        except ToolError as error:
            return str(error)
        raise AssertionError(f"{tool} succeeded: {result}")

    def tools(self) -> dict[str, Any]:
        return {tool["name"]: tool for tool in self.request("tools/list")["result"]["tools"]}
