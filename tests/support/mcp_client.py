"""A conversation with the MCP server, through the SDK's own client."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters

from support import PACKAGE, descendants, is_running, wait_until

ARGUMENTS = ["-m", "llm_sandbox.mcp_server.server"]


class Model:
    def __init__(self, client):
        self.client = client

    async def blocks(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return result.content

    async def text(self, tool, **arguments):
        return (await self.blocks(tool, **arguments))[-1].text

    async def run(self, code, **arguments):
        return json.loads(await self.text("execute_code", code=code, **arguments))

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text


def converse(talk, **variables):
    async def main():
        env = {"PYTHONPATH": str(PACKAGE.parent), **variables}
        server = StdioServerParameters(command=sys.executable, args=ARGUMENTS, env=env)
        async with Client(server) as client:
            await talk(Model(client))
            return descendants() - others

    others = descendants()
    processes = asyncio.run(main())
    wait_until(lambda: not any(map(is_running, processes)), "the server has left nothing")
