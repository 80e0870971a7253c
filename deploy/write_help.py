#!/usr/bin/python3
"""Writes the man page and shell completions from the program's own --help, so they cannot drift.

Usage: write_help.py PROGRAM FOLDER
"""

import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Option:
    name: str
    value: str
    help: str


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    details: list[str]
    options: list[Option]
    examples: str

    @property
    def takes_file(self) -> bool:
        return " FILE" in self.usage


def read_commands(program: str) -> list[Command]:
    def paragraphs(*words: str) -> list[str]:
        return subprocess.check_output([program, *words, "--help"], text=True).split("\n\n")

    commands = []
    listing = next(text for text in paragraphs() if text.startswith("Commands:"))
    for name, summary in re.findall(r"^  (\S+) +(.*)", listing, re.M):
        usage, *details, examples = paragraphs(name)
        rows = details.pop() if details[-1].startswith("Options:") else ""
        options = [Option(*row) for row in re.findall(r"^  --(\S+) (\S*) +(.*)", rows, re.M)]
        usage, examples = usage.removeprefix("Usage: "), examples.split("\n", 1)[1].rstrip()
        commands.append(Command(name, summary, usage, details, options, examples))
    return commands


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("`", r"\(ga")
    return re.sub(r"^(?=[.'])", r"\\&", escaped, flags=re.M)


def man_page(commands: list[Command]) -> str:
    lines = [f".TH EIGHTWAY 1 {time.strftime('%F')} Eightway", ".nh", ".ad l", ".SH NAME"]
    lines += [r"eightway \- relay and mesh router for nearby peers", ".SH SYNOPSIS", ".nf"]
    lines += [*(roff(command.usage) for command in commands), ".fi", ".SH COMMANDS"]
    for command in commands:
        lines.append(f".SS {roff(command.usage)}")
        for text in command.details:
            lines += [".PP", *([".nf", roff(text), ".fi"] if text[0] == " " else [roff(text)])]
        for option in command.options:
            flag = roff(f"--{option.name}")
            lines += [".TP", rf"\fB{flag}\fR \fI{roff(option.value)}\fR", roff(option.help)]
        lines += [".PP", "For example:", ".nf", roff(command.examples), ".fi"]
    lines += [".SH EXIT STATUS", "0 for success, 2 for a mistake in the arguments, otherwise 1."]
    lines.append(".SH FILES")
    for path, what in [
        ("/etc/eightway/relay.yaml", "The config of eightway.service."),
        ("/var/lib/eightway/relay.key", "The key that gives the relay its ID."),
        ("/usr/share/doc/eightway", "The manual, and example configs."),
    ]:
        lines += [".TP", f".I {path}", what]
    return "\n".join(lines)


def bash(commands: list[Command]) -> str:
    lines = ["_eightway() {", "  local words files", '  case "$COMP_CWORD ${COMP_WORDS[1]}" in']
    lines.append(f"""  1\\ *) words='{" ".join(c.name for c in commands)} --version' ;;""")
    for command in commands:
        flags = " ".join(f"--{option.name}" for option in command.options)
        files = "yes" if command.takes_file else ""
        lines.append(f"  *\\ {command.name}) words='{flags}' files='{files}' ;;")
    options = [option for command in commands for option in command.options if option.value]
    with_files = "|".join(sorted({f"--{o.name}" for o in options if o.value == "FILE"}))
    with_text = "|".join(sorted({f"--{o.name}" for o in options if o.value != "FILE"}))
    lines += ["  esac", '  words="$words --help"', '  case "$3" in']
    lines += [f"  {with_files}) words='' files=yes ;;", f"  {with_text}) words='' files='' ;;"]
    lines += ["  esac", "  [[ -n $files && $2 != -* ]] && compopt -o default && return"]
    lines += ['  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")', "}"]
    return "\n".join([*lines, "complete -F _eightway eightway"])


def quoted(text: str) -> str:
    return "'" + text.replace("'", r"'\''") + "'"


def zsh(commands: list[Command]) -> str:
    names = " ".join(quoted(f"{command.name}:{command.summary}") for command in commands)
    lines = ["#compdef eightway", f"local -a names=({names})"]
    lines += ["if ((CURRENT == 2)); then _describe command names; return; fi"]
    lines += ["shift words", "((CURRENT--))", "case $words[1] in"]
    for command in commands:
        specs = ["--help", "*:operand:" + ("_files" if command.takes_file else " ")]
        for option in command.options:
            action = "_files" if option.value == "FILE" else " "
            value = option.value and ":" + option.value.replace(":", r"\:") + ":" + action
            meaning = re.sub(r"([][])", r"\\\1", option.help)
            specs.append(f"*--{option.name}[{meaning}]{value}")
        lines.append(f"  {command.name}) _arguments {' '.join(map(quoted, specs))} ;;")
    return "\n".join([*lines, "esac"])


def fish(commands: list[Command]) -> str:
    lines = ["complete -c eightway -f"]
    for command in commands:
        summary = quoted(command.summary)
        lines.append(
            f"complete -c eightway -n __fish_use_subcommand -a {command.name} -d {summary}"
        )
        start = f"complete -c eightway -n '__fish_seen_subcommand_from {command.name}'"
        lines += [f"{start} -F"] * command.takes_file
        for option in command.options:
            value = {"": "", "FILE": " -rF"}.get(option.value, " -x")
            lines.append(f"{start} -l {option.name}{value} -d {quoted(option.help)}")
    return "\n".join(lines)


def main(program: str, folder: str) -> None:
    commands = read_commands(program)
    for name, text in {
        "eightway.1": man_page(commands),
        "bash/eightway": bash(commands),
        "zsh/_eightway": zsh(commands),
        "fish/eightway.fish": fish(commands),
    }.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
