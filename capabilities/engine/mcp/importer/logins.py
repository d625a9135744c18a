"""The verbs `login` and `logout`, for a server of mcp.json."""

from __future__ import annotations

from pathlib import Path

from capabilities.common.errors import ToolError
from capabilities.common.files import locked
from capabilities.engine.mcp.client.config import Target
from capabilities.engine.mcp.client.errors import McpError
from capabilities.engine.mcp.client.oauth.login import log_in
from capabilities.engine.mcp.client.oauth.tokens import LoginFile, revoke
from capabilities.engine.mcp.client.session import START_SECONDS
from capabilities.engine.mcp.client.workplace import target_of
from capabilities.engine.mcp.importer.importing import store_card
from capabilities.engine.mcp.importer.registry import Registry
from capabilities.engine.mcp.importer.sources import Source
from capabilities.engine.mcp.importer.survey import Job, Surveyor
from capabilities.engine.mcp.importer.terminal import say, visible


def require_server(name: str, registry: Registry) -> None:
    if name not in registry.servers:
        remote = [other for other in registry.servers if registry.entry_of(other).get("url")]
        known = f"Its remote ones are: {', '.join(remote)}." if remote else "Run import first, or name another --home."
        raise ToolError(visible(f"{registry.file} has no server {name}. {known}"))


def show_link(link: str) -> None:
    print(f"To log in, open this link in a browser on this machine:\n\n{link}\n", flush=True)


def write_its_card(job: Job, folder: Path) -> None:
    Surveyor(folder, (), START_SECONDS).survey_all([job])
    if not job.finding.card.text:
        raise ToolError(visible(f"No card was written for {job.name}: {job.finding.problem or job.finding.skip}"))
    with locked(folder):
        registry = Registry(folder)
        is_new = not registry.record(job.name, "card")
        store_card(job, registry)
        registry.save()
    if is_new and (origin := registry.record(job.name, "from")):
        say(f"Your host still has {origin}. Run import again to see how to put Waterline in its place.")


def login(name: str, folder: Path) -> None:
    """Log in, and then write or refresh the card: which tools a server shows may depend on who asks."""
    registry = Registry(folder)
    require_server(name, registry)
    entry = registry.entry_of(name)
    target = Target()
    try:
        target = target_of(name, entry, folder, ())
        log_in(target, entry, show_link)
    except McpError as error:
        raise ToolError(visible(f"Cannot log in to {name}: {target.explain(error)}")) from None
    say(f"Logged in to {name}.")
    write_its_card(Job(name, entry, [Source(name, registry.file)]), folder)


def logout(name: str, folder: Path) -> None:
    """The tokens go even if their server has left mcp.json. Its card stays."""
    file = LoginFile(folder, name, url="")
    if not file.path.exists():
        require_server(name, Registry(folder))
    grant = file.forget()
    if not grant or not grant.access_token:
        say(f"You were not logged in to {name}.")
    elif revoke(grant):
        say(f"Logged out of {name}. Its tokens are revoked and deleted.")
    else:
        say(f"Logged out of {name}. Its tokens are deleted. To revoke them too, see your account at {grant.issuer}.")
