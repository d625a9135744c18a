"""The background process of one trial. It serves the web shop, takes the calls of FOLDER/t, and logs them."""

import json
import os
import socket
import socketserver
import threading
from contextlib import ExitStack
from dataclasses import asdict

from prompt import make_prompt
from shop_site import Shop
from sides import SIDES, Misuse

from harness import serving

SOCKET = "socket"  # always reached from within the folder, since a socket's whole path must be short
WRAPPER = """\
#!{python}
import json, os, socket, sys

words = sys.argv[1:]
if words[-1:] == ["-"]:
    words[-1] = sys.stdin.read()
os.chdir(os.path.dirname(os.path.abspath(__file__)))
with socket.socket(socket.AF_UNIX) as link:
    if link.connect_ex("{socket}"):
        sys.exit("This trial is not running.")
    link.sendall(json.dumps(words).encode() + b"\\n")
    sys.stdout.buffer.write(link.makefile("rb").read())
"""


class Conversation:
    """One task's servers, from its first call to its answer."""

    def __init__(self, side, kind):
        self.side = side
        self.kind = kind
        self.lock = threading.Lock()
        self.stack = ExitStack()
        self.link = None

    def call(self, verb, words):
        with self.lock:
            self.link = self.link or self.side.connect(self.kind, self.stack)
            return self.side.call(self.link, verb, words)

    def close(self):
        with self.lock:
            self.link = None
            self.stack.close()


class Trial:
    def __init__(self, folder, side, tasks):
        self.usage = side.usage | {"answer": "TEXT"}
        self.conversations = {task["id"]: Conversation(side, task["kind"]) for task in tasks}
        self.log_path = folder / "log.jsonl"
        self.log_path.touch()
        self.log_lock = threading.Lock()

    def take(self, words):
        """Do what the words of one command say, log it, and give the reply."""
        try:
            entry = self.perform(words)
        except Misuse as error:
            entry = {"refused": words, "reply": str(error)}
        with self.log_lock, open(self.log_path, "a") as log:
            log.write(json.dumps(entry) + "\n")
        return entry["reply"]

    def perform(self, words):
        if len(words) < 2 or words[0] not in self.conversations:
            raise Misuse("Give a task's id, and then a verb.")
        task_id, verb, *rest = words
        if verb not in self.usage or len(rest) != len(self.usage[verb].split()):
            raise Misuse("After the id, give one of: " + "; ".join(map(" ".join, self.usage.items())))
        if verb == "answer":
            self.conversations[task_id].close()
            return {"id": task_id, "answer": rest[0], "reply": "Recorded."}
        call, reply = self.conversations[task_id].call(verb, rest)
        return {"id": task_id, "call": call, "reply": reply}

    def close(self):
        for conversation in self.conversations.values():
            conversation.close()


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        words = json.loads(self.rfile.readline())
        if words is None:  # from `stop`; the wrapper always sends a list
            self.server.stopper = self.request.dup()  # open until we exit, which is what `stop` waits for
            self.server.shutdown()
        else:
            self.wfile.write(self.server.trial.take(words).encode("utf-8", "replace") + b"\n")


class Listener(socketserver.ThreadingUnixStreamServer):
    def shutdown_request(self, request):
        request.close()  # a shutdown would also end the copy that `stop` waits on


def brief_host(folder, about, side, trial):
    """Write the prompt, and the record of what it held that `report` counts tokens from."""
    by_kind = {kind: side.briefing(kind) for kind in {task["kind"] for task in about["tasks"]}}
    briefings = {task["id"]: by_kind[task["kind"]] for task in about["tasks"]}
    (folder / "prompt.txt").write_text(make_prompt(folder / "t", trial.usage, about["tasks"], briefings), "utf-8")
    told = {kind: asdict(briefing) for kind, briefing in by_kind.items()}
    (folder / "trial.json").write_text(json.dumps(about | {"briefings": told}))


def keep(folder):
    """Say `ready`, and serve until `stop`."""
    about = json.loads((folder / "trial.json").read_text())
    os.chdir(folder)
    with Listener(SOCKET, Handler) as listener, serving(Shop) as shop:
        os.chdir(folder / "workspace")  # where the MCP servers run
        for task in about["tasks"]:
            task["task"] = task["task"].replace("{shop}", shop)
        side = SIDES[about["side"]](folder / "private", folder / "workspace", folder / "private/servers.json")
        listener.trial = Trial(folder, side, about["tasks"])
        brief_host(folder, about, side, listener.trial)
        print("ready", flush=True)
        try:
            listener.serve_forever()
        finally:
            (folder / SOCKET).unlink()
            listener.trial.close()


def stop(folder):
    """Wait until the keeper has ended, and say whether there was one."""
    os.chdir(folder)
    with socket.socket(socket.AF_UNIX) as link:
        if link.connect_ex(SOCKET):
            return False
        link.sendall(b"null\n")
        link.recv(1)
    return True
