"""Serves MCP on standard input and output, and passes each call on to a server's /mcp."""

from collections.abc import Callable
from typing import Any

import anyio
import orjson
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from kith.errors import KithError

# Sends a method and its parameters to the server, and gives the JSON-RPC response.
Ask = Callable[[str, dict[str, Any]], dict[str, Any]]


def relay(ask: Ask, greeting: dict[str, Any]) -> None:
    """Runs until the input ends. `greeting` is the server's result for `initialize`."""

    async def result_of(method: str, **params: Any) -> Any:
        response = await anyio.to_thread.run_sync(ask, method, params, abandon_on_cancel=True)
        if "error" in response:
            raise MCPError(**response["error"])
        return response["result"]

    async def list_tools(
        _: ServerRequestContext[Any], _page: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        try:
            return types.ListToolsResult.model_validate(await result_of("tools/list"))
        except KithError as error:
            raise MCPError(types.INTERNAL_ERROR, error.detail) from None

    async def call_tool(
        _: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            result = await result_of("tools/call", name=call.name, arguments=call.arguments or {})
        except KithError as error:
            text = orjson.dumps({"code": error.code, "detail": error.detail}).decode()
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        return types.CallToolResult.model_validate(result)

    server = Server(
        greeting["serverInfo"]["name"],
        version=greeting["serverInfo"]["version"],
        instructions=greeting["instructions"],
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)
