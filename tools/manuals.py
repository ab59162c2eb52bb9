"""Usage: manuals.py PROGRAM PAGE_END DIR

Writes a program's manual page and its completions for bash and zsh. They are generated from its
--help, which the program prints from its option tables, so they cannot become outdated. PAGE_END is
a roff file with the manual's remaining sections.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

FLAG = re.compile(r"  (?:-(\w), )?--([\w-]+) (\S*) +(\S.*)")
PATH_KINDS = {"FILE": "file", "DIR": "directory"}


@dataclass
class Flag:
    letter: str | None
    name: str
    argument: str
    help: str

    @property
    def spellings(self) -> list[str]:
        return ([f"-{self.letter}"] if self.letter else []) + [f"--{self.name}"]


@dataclass
class Command:
    name: str  # "ci-farm token"
    forms: list[str]
    description: str
    flags: list[Flag]
    summaries: dict[str, str]  # its own list of commands, if it prints one
    commands: list[Command] = field(default_factory=list)

    @property
    def word(self) -> str:
        return self.name.split()[-1]

    @property
    def first_words(self) -> list[str]:
        """The possible first arguments: commands, or verbs such as "create" for "ci-farm token"."""
        starts = (re.match(r"[a-z][a-z|-]*", form) for form in self.forms)
        words = [word for start in starts if start for word in start[0].split("|")]
        return list(dict.fromkeys([*self.summaries, *words]))

    def summary_of(self, command: Command) -> str:
        return self.summaries.get(command.word) or first_sentence(command.description)


def first_sentence(text: str) -> str:
    sentence = re.split(r"\.(?:\s|$)", " ".join(text.split()))[0]
    return sentence[0].lower() + sentence[1:]


# ---- Reading ----

def run_program(*argv: str | Path) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_flag(line: str) -> Flag:
    match = FLAG.fullmatch(line)
    if not match:
        sys.exit(f"manuals.py: cannot read this line of --help as a flag: {line!r}")
    return Flag(*match.groups())


def read_command(program: Path, *words: str) -> Command:
    name = " ".join([program.name, *words])
    usage, _, rest = run_program(program, *words, "--help").partition("\n\n")
    rest, _, options = rest.partition("\n\nOptions:\n")
    description, _, listing = rest.partition("\n\nCommands:\n")
    if not usage.startswith(f"Usage: {name} "):
        sys.exit(f"manuals.py: '{name} --help' is not about that command")
    return Command(name, [line.partition(name)[2].strip() for line in usage.splitlines()],
                   description, [read_flag(line) for line in options.splitlines()],
                   dict(line.split(maxsplit=1) for line in listing.splitlines()))


def read_program(path: Path) -> Command:
    program = read_command(path)
    program.commands = [read_command(path, word) for word in program.first_words]
    return program


# ---- The manual page ----

def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return re.sub(r"(?m)^\.", r"\\&.", escaped)


def roff_forms(command: Command) -> list[str]:
    return [f".SY \"{roff(command.name)}\"\n{roff(form)}\n.YS" for form in command.forms]


def roff_flags(flags: list[Flag]) -> list[str]:
    return [".TP\n" + ", ".join(rf"\fB{roff(spelling)}\fR" for spelling in flag.spellings)
            + (rf" \fI{roff(flag.argument)}\fR" if flag.argument else "") + f"\n{roff(flag.help)}"
            for flag in flags]


def manual_page(program: Command, version: str, ending: str) -> str:
    when = time.gmtime(float(os.environ.get("SOURCE_DATE_EPOCH") or time.time()))
    date = time.strftime("%Y-%m-%d", when)
    lines = [f'.TH {program.name.upper()} 1 {date} "ci-farm {version}"', ".nh", ".ad l",
             ".SH NAME", rf"{roff(program.name)} \- {roff(first_sentence(program.description))}",
             ".SH SYNOPSIS", *roff_forms(program),
             ".SH DESCRIPTION", roff(program.description).replace("\n\n", "\n.PP\n"),
             ".SH OPTIONS", *roff_flags(program.flags), ".SH COMMANDS"]
    for command in program.commands:
        own = [flag for flag in command.flags if flag.name not in ("help", "version")]
        lines += [f".SS {roff(command.word)}", *roff_forms(command), ".PP",
                  roff(command.description).replace("\n\n", "\n.PP\n"), *roff_flags(own)]
    return "\n".join(lines) + "\n" + ending


# ---- bash ----

BASH = """\
# Completion for {name}, generated from its --help.

{function}() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}}
    local words at bare file directory other
    case $COMP_CWORD:${{COMP_WORDS[1]}} in
{cases}
    esac

    # With no reply, bash offers files.
    COMPREPLY=()
    [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *" -- "* ]] || return 0
    if [[ $current == = ]]; then
        current=
    elif [[ $previous == = ]]; then
        previous=${{COMP_WORDS[COMP_CWORD-2]}}
    fi
    if [[ " $file " == *" $previous "* ]]; then
        return 0
    elif [[ " $directory " == *" $previous "* ]]; then
        compopt +o default -o dirnames 2>/dev/null
    elif [[ " $other " == *" $previous "* ]]; then
        compopt +o default 2>/dev/null
    elif [[ $current == -* ]]; then
        COMPREPLY=($(compgen -W "$bare $file $directory $other" -- "$current"))
    elif ((COMP_CWORD == at)); then
        COMPREPLY=($(compgen -W "$words" -- "$current"))
    fi
    return 0
}}

complete -o default -F {function} {name}
"""


def bash_case(pattern: str, command: Command, position: int) -> str:
    kinds: dict[str, list[str]] = {"bare": [], "file": [], "directory": [], "other": []}
    for flag in command.flags:
        kinds[PATH_KINDS.get(flag.argument, "other") if flag.argument else "bare"] += flag.spellings
    lists = {"words": command.first_words, **kinds}
    settings = "".join(f"        {name}='{' '.join(items)}'\n" for name, items in lists.items())
    return f"    {pattern})\n        at={position}\n{settings}        ;;"


def bash_completion(program: Command) -> str:
    cases = [bash_case(f"*:{command.word}", command, 2) for command in program.commands]
    # While the first word is being typed, complete command names even if it already matches one.
    cases = [bash_case("1:*", program, 1), *cases, bash_case("*", program, 1)]
    return BASH.format(name=program.name, function="_" + program.name.replace("-", "_"),
                       cases="\n".join(cases))


# ---- zsh ----

ZSH = """\
#compdef {name}
# Generated from its --help.

local -a commands=(
{commands}
)

if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
    _describe command commands
    return
fi

local command=$words[2]
if (( $commands[(I)${{(b)command}}:*] )); then
    shift words
    (( CURRENT-- ))
fi

case $command in
{cases}
esac
"""


def quoted(text: str) -> str:
    return "'" + text.replace("'", r"'\''") + "'"


def zsh_specs(flag: Flag) -> list[str]:
    text = re.sub(r"([][\\:])", r"\\\1", flag.help)
    action = {"FILE": "_files", "DIR": "_files -/"}.get(flag.argument, " ")
    value = ":" + flag.argument.replace(":", r"\:") + f":{action}" if flag.argument else ""
    joint = "=" if flag.argument else ""
    return [quoted(f"{'*' if flag.argument else ''}{spelling}"
                   f"{joint if spelling.startswith('--') else ''}[{text}]{value}")
            for spelling in flag.spellings]


def zsh_case(pattern: str, command: Command) -> str:
    specs = [spec for flag in command.flags for spec in zsh_specs(flag)]
    if command.first_words and not command.commands:
        specs.append(quoted(f"1:verb:({' '.join(command.first_words)})"))
    arguments = " \\\n        ".join(["_arguments -S", *specs, "'*:argument:_files'"])
    return f"{pattern})\n    {arguments}\n    ;;"


def zsh_completion(program: Command) -> str:
    commands = ["    " + quoted(f"{command.word}:{program.summary_of(command)}")
                for command in program.commands]
    cases = [zsh_case(command.word, command) for command in program.commands]
    return ZSH.format(name=program.name, commands="\n".join(commands),
                      cases="\n".join([*cases, zsh_case("*", program)]))


def main() -> None:
    path, ending, directory = (Path(word).absolute() for word in sys.argv[1:])
    program = read_program(path)
    version = run_program(path, "--version").split()[-1]
    (directory / f"{path.name}.bash").write_text(bash_completion(program))
    (directory / f"{path.name}.zsh").write_text(zsh_completion(program))
    (directory / f"{path.name}.1").write_text(manual_page(program, version, ending.read_text()))


if __name__ == "__main__":
    main()
