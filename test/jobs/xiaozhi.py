"""Calls a tool as xiaozhi-server does: it gives up without cancelling, and tries three times, each on a new session.

Arguments: URL, headers as JSON, the task, and the seconds after which it gives up. Prints what happened as JSON.
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack

from mcp import ClientSession
from mcp.client.streamable_http import streamablehttp_client

url, headers, task, patience = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3], float(sys.argv[4])
report = {"tools": [], "answers": [], "timeouts": 0}


async def attempt(name, arguments):
    async with AsyncExitStack() as stack:
        read, write, _ = await stack.enter_async_context(streamablehttp_client(url, headers=headers))
        session = await stack.enter_async_context(ClientSession(read, write))
        await session.initialize()
        report["tools"] = [tool.name for tool in (await session.list_tools()).tools]
        try:
            return await asyncio.wait_for(session.call_tool(name, arguments), patience)
        except asyncio.TimeoutError:
            report["timeouts"] += 1
            print("gave up", file=sys.stderr, flush=True)


async def call(name, arguments):
    for _ in range(3):
        result = await attempt(name, arguments)
        if result:
            assert not result.isError, result
            report["answers"].append(json.loads(result.content[0].text))
            return report["answers"][-1]


async def main():
    actor = headers["X-AgentKeys-Actor"]
    arguments = {"task": task, "context": {"actor_omni": actor}, "constraints": {"max_duration_s": 600.0}}
    answer = await call("hermes.execute_task", arguments)
    # What its model does with an answer that is no result yet; and after three silences, what its user does.
    while not answer or answer["status"] in ("pending", "running"):
        if answer:
            answer = await call("hermes.check", {"job_id": answer["job_id"], "wait_s": 60})
        else:
            answer = await call("hermes.execute_task", arguments)
    print(json.dumps(report))


asyncio.run(main())
