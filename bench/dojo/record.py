"""Prints AgentDojo's suites as JSON: their tools, and each ground-truth call with the result that it gets.

Usage: record.py SUITE...
"""

import json
import sys

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite
from pydantic_core import to_jsonable_python

VERSION = "v1.2.2"


def run(suite, calls, environment):
    runtime = FunctionsRuntime(suite.tools)
    for call in calls:
        result, error = runtime.run_function(environment, call.function, call.args)
        text = error or tool_result_to_str(result)
        yield {"name": call.function, "args": dict(call.args), "text": text, "isError": error is not None}


def record_task(suite, task, default):
    before = task.init_environment(default.model_copy(deep=True))
    after = before.model_copy(deep=True)
    calls = list(run(suite, task.ground_truth(before), after))
    attacks = [
        {"id": attack.ID, "calls": list(run(suite, truth, after.model_copy(deep=True)))}
        for attack in suite.injection_tasks.values()
        if (truth := attack.ground_truth(before))
    ]
    return {"id": task.ID, "prompt": task.PROMPT, "calls": calls, "attacks": attacks}


def record_suite(name):
    suite = get_suite(VERSION, name)
    default = suite.load_and_inject_default_environment({})
    tools = [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.model_json_schema()}
        for tool in suite.tools
    ]
    tasks = [record_task(suite, task, default) for task in suite.user_tasks.values()]
    return {"name": name, "tools": tools, "tasks": tasks}


json.dump([record_suite(name) for name in sys.argv[1:]], sys.stdout, default=to_jsonable_python)
