"""Host tokens per solved task in three designs: every tool loaded, five tools filtered, and Waterline over MCP.

The host is a fixed script, not a model. A task is solved when its answer reaches the host's context.
"""

import argparse
import json
import re
import shlex
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path[:0] = [
    str(Path(__file__).resolve().parents[1]),
    str(Path(__file__).resolve().parents[2]),
]

from capabilities.common.tokens import estimate_tokens, fitting_length
from capabilities.engine.cards.listing import card_entry
from capabilities.engine.cards.loading import read_card
from harness import Waterline, run_script
from headline_chart import draw
from headline_tasks import REAL_CARDS, catalogue, heavy_tasks, light_tasks
from reading import holds_answer
from stdio_host import StdioHost

HOST_LIMIT = 25000  # tokens of one tool result, after which hosts cut it
EXPANSIONS = (1000, 2500)  # the max_tokens of the first expand and of the second
AGENT_SAMPLE = 10  # every tenth task also runs with a tiny agent
ONE_TURN_MODEL = "command:" + shlex.join([sys.executable, "-c", 'print(\'{"fields": {}, "summary": ""}\')'])


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class Conversation:
    """What one task costs the host. Each turn resends the definitions and every call and result so far."""

    def __init__(self, task, definitions):
        self.task, self.context, self.started = task, definitions, time.perf_counter()
        self.tokens, self.turns, self.solved, self.seconds = definitions, 1, False, 0

    def record(self, name, arguments, result):
        """The host writes a call in this turn, and reads the result in the next."""
        call = estimate_tokens(compact({"name": name, "arguments": arguments}))
        self.context += call + estimate_tokens(result)
        self.tokens, self.turns = self.tokens + call + self.context, self.turns + 1
        self.solved |= holds_answer(result, {"answers": self.task.answers})
        self.seconds = time.perf_counter() - self.started
        return result


def call_directly(task, root):
    """The tool's raw output as a host would take it in, and the seconds that it took."""
    started, query = time.perf_counter(), [f"--query={task.args['query']}"] if "query" in task.args else []
    output = run_script(f"{task.tool}.py", task.args["path"], *query, cwd=root).stdout
    return output[: fitting_length(output, HOST_LIMIT)], time.perf_counter() - started


def with_raw_output(task, definitions, output, seconds):
    """The host always picks the right tool, and a filter always lets it through."""
    conversation = Conversation(task, definitions)
    conversation.record(task.tool, task.args, output)
    conversation.seconds = seconds
    return conversation


def with_waterline(task, host):
    """Delegate; if that does not route, name the first card offered; then expand until solved, at most twice."""
    conversation = Conversation(task, estimate_tokens(compact(host.tools) + host.instructions))

    def call(name, **arguments):
        return conversation.record(name, arguments, host.call(name, arguments))

    reply = call("delegate", goal=task.goal)
    if offered := re.match(r"(?:abstain|ambiguous)\n.*\n(\S+)", reply):
        reply = call("delegate", goal=task.goal, capability=offered[1])
    for tokens in EXPANSIONS:
        if not conversation.solved and (handle := re.match(r"(?:ok|partial \w+) (\w{8})", reply)):
            call("expand", handle=handle[1], query=task.goal.replace(task.args["path"], ""), max_tokens=tokens)
    return conversation


def agent_tokens(waterline, tasks):
    """The mean tokens of a tiny agent that finishes in one turn: the least that a real model would use."""
    waterline.flags += ["--model", ONE_TURN_MODEL]
    waterline.start()
    try:
        digests = [waterline.delegate(task.goal, fields="answer") for task in tasks[::AGENT_SAMPLE]]
    finally:
        waterline.stop()
        del waterline.flags[-2:]
    return statistics.mean(digest["tokens"]["model"] for digest in digests if "tokens" in digest)


def sum_up(conversations, agent=0):
    solved, count = sum(conversation.solved for conversation in conversations), len(conversations)
    tokens = sum(conversation.tokens for conversation in conversations)
    turns = statistics.mean(conversation.turns for conversation in conversations)
    seconds = statistics.mean(conversation.seconds for conversation in conversations)
    total = f"{(tokens + agent * count) / solved:,.0f}" if agent else ""
    return tokens / solved, f"{solved}/{count} | {turns:.2f} | {tokens / solved:,.0f} | {total} | {seconds:.2f}"


def compare(folder, data, size, kinds, outputs):
    """The row of each kind of task and each design, for a catalogue of one size."""
    cards = catalogue(data, size)
    waterline = Waterline(folder / str(size), cards, root=folder / "root")
    costs = {name: card_entry(read_card(waterline.home / "capabilities", name)).definition_tokens for name in cards}
    definitions = {"every tool loaded": sum(costs.values()), "five tools filtered": sum(map(costs.get, REAL_CARDS))}
    for kind, tasks in kinds.items():
        for design, tokens in definitions.items():
            yield kind, design, sum_up([with_raw_output(task, tokens, *outputs[task.goal]) for task in tasks])
        with StdioHost(waterline) as host:
            host.call("find_capability", {"goal": "warm up"})
            conversations = [with_waterline(task, host) for task in tasks]
        yield kind, "Waterline", sum_up(conversations, agent_tokens(waterline, tasks))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds reading/ and routing/")
    parser.add_argument("--chart", type=Path, help="where to write the SVG chart")
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 50, 500])
    options = parser.parse_args()
    print(
        "| tasks | tools | design | solved | turns | host tokens | with a tiny agent | seconds |\n" + "|---" * 8 + "|"
    )
    chart = {}
    with tempfile.TemporaryDirectory() as name:
        root = Path(name, "root")
        root.mkdir()
        for document in (options.data / "reading/docs").iterdir():
            shutil.copyfile(document, root / document.name)
        kinds = {"heavy": heavy_tasks(options.data), "light": light_tasks(root)}
        outputs = {task.goal: call_directly(task, root) for tasks in kinds.values() for task in tasks}
        for size in options.sizes:
            for kind, design, (tokens, cells) in compare(Path(name), options.data, size, kinds, outputs):
                print(f"| {kind} | {size} | {design} | {cells} |", flush=True)
                if kind == "heavy":
                    chart.setdefault(f"{size} tools", {})[design] = tokens
    if options.chart:
        options.chart.write_text(draw("Host tokens per solved task, on questions about large files", chart))


if __name__ == "__main__":
    main()
