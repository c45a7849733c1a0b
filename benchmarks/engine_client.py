"""One contender's agents against the load server: `engine_client.py NAME URL AGENTS PROMPT [MODEL]`.

It prints the CPU seconds of the run. A small run first keeps imports out of the figure.
With several lines in PROMPT, it runs them one after the other.
"""

import asyncio
import os
import sys
import time

NAME, URL, AGENTS, PROMPT, MODEL = [*sys.argv[1:], "scripted"][:5]


def ls(path: str) -> str:
    """List a folder."""
    return "\n".join(sorted(entry.name for entry in os.scandir(path)))


async def ours(agents, prompt):
    from swarm_tui import run_swarm

    result = await run_swarm(
        prompt,
        members=agents,
        concurrency=agents,
        rounds=1,
        model=MODEL,
        settings={"base_url": URL},
    )
    assert result.ok, result.output


async def openai_agents(agents, prompt):
    import agents as sdk
    from openai import AsyncOpenAI

    sdk.set_tracing_disabled(True)
    model = sdk.OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=URL, api_key="dummy"))
    agent = sdk.Agent("member", instructions="Work.", model=model, tools=[sdk.function_tool(ls)])

    async def one():
        async for _ in sdk.Runner.run_streamed(agent, prompt).stream_events():
            pass

    await asyncio.gather(*(one() for _ in range(agents)))


async def autogen(agents, prompt):
    from autogen_agentchat.agents import AssistantAgent
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    abilities = {
        "vision": False,
        "function_calling": True,
        "json_output": False,
        "structured_output": False,
    }
    client = OpenAIChatCompletionClient(
        model=MODEL, base_url=URL, api_key="dummy", model_info={**abilities, "family": "unknown"}
    )

    async def one():
        agent = AssistantAgent(
            "member", client, tools=[ls], model_client_stream=True, max_tool_iterations=10
        )
        async for _ in agent.run_stream(task=prompt):
            pass

    await asyncio.gather(*(one() for _ in range(agents)))


async def main():
    run = {"swarm-tui": ours, "openai-agents": openai_agents, "autogen": autogen}[NAME]
    await run(1, "hello")
    before = time.process_time()
    for prompt in PROMPT.splitlines():
        await run(int(AGENTS), prompt)
    print(time.process_time() - before)


asyncio.run(main())
