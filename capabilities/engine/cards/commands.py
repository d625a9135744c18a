"""A tool's command: split into words and `[[ groups ]]` once, so that it never meets a shell."""

from __future__ import annotations

import re
import shlex

from capabilities.engine.cards.model import Words

WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s"'\\])+""")
BRACKETS = re.compile(r"(^\[\[(?!:)|(?<!:)\]\]$)")  # but not those of a class such as [[:digit:]]
SHELL_WORD = re.compile(r"\|\|?|&&?|;|[\d&]?[<>].*")
QUOTED = r""""(?:\\.|[^"\\])*"|'[^']*'|\\."""
GLUED_SHELL = r"\|\|?|&&|&$|;|>>?|<|\$\(|`"  # a lone & inside a word is part of a URL
PARAMETER = re.compile(r"\{\{\s*([\w-]+)\s*\}\}")
VARIABLE = re.compile(r"\$\{(\w+)\}")
BUILT_IN = ("python", "tools", "here")


def parameters_in(words: list[str]) -> list[str]:
    return [name for word in words for name in PARAMETER.findall(word) if name not in BUILT_IN]


def split_command(text: str) -> list[str]:
    """The words as written, quotes included, with the brackets of groups as words of their own."""
    text = PARAMETER.sub(r"{{\1}}", text.replace("\\\n", " "))
    if WORD.sub("", text).strip():
        raise ValueError("the command has a quotation mark that is never closed, or a stray backslash")
    return [word for written in WORD.findall(text) for word in BRACKETS.split(written) if word]


def glued_shell(line: str) -> tuple[str, str] | None:
    """The first word with unquoted shell syntax inside it, as in `{{path}}|sort`, and that syntax."""
    for word in WORD.findall(line):
        syntax = re.search(GLUED_SHELL, re.sub(QUOTED, "_", word))
        if syntax and not SHELL_WORD.fullmatch(word):  # which is an error
            return word, syntax[0]
    return None


def as_run(word: str) -> list[str]:
    """A word without its quoting. shlex is slow on a long one, and most have none."""
    return shlex.split(word) if re.search(r"""["'\\]""", word) else [word]


def check_groups(command: list[Words], *, is_open: bool) -> None:
    if is_open or any(part.is_group and not parameters_in(part.words) for part in command):
        raise ValueError("a [[ group ]] must be closed, and must hold a {{parameter}}")
    if command and command[0].is_group:
        raise ValueError("a command begins with its program, not with a [[ group ]]")


def parse_command(text: str) -> list[Words]:
    command: list[Words] = []
    inside = False
    for word in split_command(text):
        if SHELL_WORD.fullmatch(word):
            raise ValueError(f"{word!r} needs a shell, and a command never meets one: move it into a script")
        if word in ("[[", "]]"):
            if inside == (word == "[["):
                raise ValueError("the command's [[ and ]] do not pair up, and groups do not nest")
            inside = not inside
            if inside:
                command.append(Words(is_group=True, words=[]))
        elif inside:
            command[-1].words.extend(as_run(word))
        else:
            command.append(Words(is_group=False, words=as_run(word)))
    check_groups(command, is_open=inside)
    return command
