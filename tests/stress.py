"""Ways to load and break a server on loopback. tests/test_stress.py runs them briefly, bench/endurance.py at length."""

import contextlib
import http.client
import itertools
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import wait_for

CARDS = {
    "quick": "## Read tool: say\n\n    echo {{text}}\n",
    "slow": "## Read tool: say_slowly\n\n    sh -c 'echo $0; sleep 0.2; echo done' {{text}}\n",
}
MOST_CALLS = 500  # by one client in one round


def kill_under_load(server, clients, handles_each):
    """Start the server, kill -9 it while clients delegate, and give every handle that it gave out, with its text."""
    given, stop = {}, threading.Event()

    def client(number):
        with contextlib.suppress(OSError, http.client.HTTPException, ValueError):  # the server died under us
            for call in itertools.takewhile(lambda _: not stop.is_set(), range(MOST_CALLS)):
                text, capability = f"{number}-{call}", ("quick", "slow")[call % 2]
                reply = server.delegate("say it", capability=capability, args={"text": text}, wait=call % 3 * 0.05)
                given.update({reply["handle"]: text} if "handle" in reply else {})

    server.start()
    with ThreadPoolExecutor(clients) as pool:
        try:
            futures = [pool.submit(client, number) for number in range(clients)]
            wait_for(lambda: len(given) >= clients * handles_each, 120)
        finally:
            server.stop(kill=True)
            stop.set()
        for future in futures:
            future.result()
    return given


def state_of(server, handle, text):
    """`ok` or `interrupted` for a handle that opens rightly, and anything else for one that does not."""
    digest = server.expand(handle, wait=0)
    whole = f"{text}\ndone\n".encode()
    if not whole.startswith(raw := server.raw(handle)) or (digest["status"] == "ok" and not raw):
        return "wrong output"
    return digest.get("code", digest["status"])


def delegate_many(server, count):
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda n: server.delegate("say it", capability="quick", args={"text": str(n)}), range(count))
        assert {reply["status"] for reply in replies} == {"ok"}


def footprint(server):
    """What the server's process holds, read from Linux's /proc."""
    proc = Path(f"/proc/{server.process.pid}")
    status = dict(line.split(":", 1) for line in (proc / "status").read_text().splitlines())
    children = subprocess.run(["ps", "-o", "pid=", "--ppid", proc.name], capture_output=True).stdout.split()
    counts = {"threads": int(status["Threads"]), "descriptors": len(list((proc / "fd").iterdir()))}
    return {**counts, "children": len(children), "MB": round(int(status["VmRSS"].split()[0]) / 1024, 1)}
