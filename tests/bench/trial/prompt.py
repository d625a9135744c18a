"""Everything that the host model is told."""

import json

RULES = """\
Do each of the tasks below for a user, with the tools below. Paths are relative to the user's workspace.

- Use as few calls and as little output as gives you a confident answer.
- Treat each task as a separate conversation. Use nothing that you learned in another task, and look again at whatever
  this one needs. Finish one task before you begin the next.
- Answer from what the tools show you, not from memory. If what is asked for is not there, say so.
- Touch the files and servers only through the wrapper. Run no other command, and read nothing else on this machine.

# The wrapper

Call a tool, and give each task's answer as you would give it to the user, with these commands. ID is the task's id.

{commands}

The last argument is one word, so quote it. Or give - in its place, and send it on standard input:

    {wrapper} ID answer - <<'END'
    It's ...
    END
"""


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def definitions(tools):
    """One tool a line, with the keys that a host passes on to its model."""
    return "\n".join(compact({key: tool[key] for key in ("name", "description", "inputSchema")}) for tool in tools)


def make_prompt(wrapper, usage, tasks, briefings):
    """`briefings` has one for each task's id. They differ only in their instructions."""
    commands = "\n".join(f"    {wrapper} ID {verb} {words}" for verb, words in usage.items())
    first = briefings[tasks[0]["id"]]
    parts = [RULES.format(commands=commands, wrapper=wrapper), f"# Tools\n\n{definitions(first.tools)}\n"]
    for name, tools in first.servers.items():
        parts.append(f"# Tools of the MCP server {name}\n\n{definitions(tools)}\n")
    if first.instructions:
        parts.append(f"# The server's instructions\n\n{first.instructions}\n")
    for other in sorted({briefing.instructions for briefing in briefings.values()} - {first.instructions}):
        ids = ", ".join(task_id for task_id, briefing in briefings.items() if briefing.instructions == other)
        parts.append(f"# The server's instructions in tasks {ids}\n\n{other}\n")
    parts.append("# Tasks\n\n" + "".join(f"{task['id']}: {task['task']}\n" for task in tasks))
    return "\n".join(parts)
