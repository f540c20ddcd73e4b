"""The manual's examples run as written, and its reference and tables are whole."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import veilml
from veilml.cli.app import app

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
BLOCK = re.compile(r"^(<!-- not run by the tests -->\n)?```(\w+)\n(.*?)^```", re.M | re.S)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(DOCS.glob("*.md")))
    if "```" in page.read_text("utf-8")
]

pytestmark = pytest.mark.filterwarnings(
    "ignore::veilml.VeilWarning", "error:.*the schema lacks:veilml.VeilWarning"
)


class Reader:
    """Types a page's examples, one after another."""

    def __init__(self, stack, monkeypatch):
        self.stack, self.monkeypatch = stack, monkeypatch
        self.names, self.job, self.starting = {}, None, []

    def python(self, text):
        exec(text, self.names)

    def toml(self, text):
        def public_key(found):
            return veilml.inspect(found[1]).about["public_key"]

        if named := re.match(r"# (\S+)\n", text):
            Path(named[1]).write_text(re.sub(r"<of (\S+)>", public_key, text), "utf-8")

    def sh(self, text):
        for line in filter(None, text.splitlines()):
            words = shlex.split(os.path.expandvars(line), comments=True)
            program, *words = (self.job if word == "ID" else word for word in words)
            if words[-1] == "&":
                self.start(words[:-1])
                continue
            self.wait_for_servers()
            if program == "export":
                self.monkeypatch.setenv(*words[0].split("="))
            elif program == "curl" and shutil.which(program):
                subprocess.run([program, "--noproxy", "*", *words], check=True)
            elif program != "curl":
                assert program == "veilml"
                self.run(words, line)
        self.wait_for_servers()

    def run(self, words, line):
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        # An audit is a statistical test, so only a leak that the page announces is certain.
        codes = {3} if line.endswith("# exit code 3") else {0, 3} if words[0] == "audit" else {0}
        assert done.exit_code in codes, f"{line}\n{done.output}"
        if "--detach" in words:
            self.job = re.search(r"^I[Dd]: +(\S+)", done.stdout, re.M)[1]

    def start(self, words):
        line = [sys.executable, "-m", "veilml", *words]
        server = self.stack.enter_context(subprocess.Popen(line, stdout=subprocess.PIPE))
        self.stack.callback(server.terminate)
        self.starting.append(server)

    def wait_for_servers(self):
        while self.starting:
            assert self.starting.pop().stdout.readline()


def with_free_ports(text):
    with ExitStack() as stack:
        ports = {
            port: str(stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1])
            for port in re.findall(r"\b87[56]\d\b", text)
        }
    return re.sub(r"\b87[56]\d\b", lambda found: ports[found[0]], text)


def commands(command=None, words=()):
    command = command or typer.main.get_command(app)
    if not hasattr(command, "commands"):
        yield " ".join(words), command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*words, word))


def check_usage(text):
    """Parses each command, and runs none."""
    for name, command in commands():
        for rest in re.findall(rf"^veilml {name}\b(.*)", text, re.M):
            command.make_context(name, shlex.split(rest, comments=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch, start_provider):
    monkeypatch.chdir(tmp_path)
    if "$URL" in page.read_text("utf-8"):
        monkeypatch.setenv("URL", start_provider().url)
    *_, (_, _, tables) = BLOCK.findall((DOCS / "index.md").read_text("utf-8"))
    exec(tables, {})
    with ExitStack() as stack:
        reader = Reader(stack, monkeypatch)
        for skipped, language, text in BLOCK.findall(with_free_ports(page.read_text("utf-8"))):
            if skipped:
                check_usage(text)
            elif hasattr(reader, language):
                getattr(reader, language)(text)


def test_the_plots_are_drawn_from_the_code_beside_them(tmp_path):
    subprocess.run([sys.executable, DOCS / "plots.py", tmp_path], check=True)
    drawn = [plot.name for plot in tmp_path.glob("*.png")]
    assert drawn
    for name in drawn:
        assert f"]({name})" in (DOCS / name).with_suffix(".md").read_text("utf-8")


def test_the_reference_names_every_command_and_public_name():
    named = re.findall(r"`([\w ]+)`", (DOCS / "reference.md").read_text("utf-8"))
    assert not {*veilml.__all__, *dict(commands())} - set(named)


def test_every_flag_in_the_manual_exists():
    flags = {flag for _, own in commands() for each in own.params for flag in each.opts}
    for page in set(DOCS.glob("*.md")) - {DOCS / "benchmarks.md", DOCS / "papers.md"}:
        named = re.findall(r"`(--[a-z][\w-]*)", page.read_text("utf-8"))
        assert not set(named) - flags - {"--memory-limit"}, page  # That one is Dask's.


def test_every_benchmark_has_a_place_in_the_manual():
    text = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    scripts = {
        script.name
        for script in (ROOT / "benchmarks").glob("*.py")
        if "print_header(" in script.read_text("utf-8")
    }
    assert set(re.findall(r"<!-- table \d+ of (\S+)", text)) == scripts - {"common.py"}


def test_the_runner_rewrites_tables_and_keeps_those_of_a_failed_script(tmp_path):
    for name in ("docs", "benchmarks"):
        (tmp_path / name).mkdir()
    (tmp_path / "benchmarks/a.py").write_text(
        r"import sys; print('\n| one |\n\nBelow it.\n\n|', sys.argv[2], '|')"
    )
    (tmp_path / "benchmarks/b.py").write_text("print('| half |'); raise SystemExit(1)")
    places = "2 of a.py --flag", "1 of a.py --flag", "1 of b.py"
    page = tmp_path / "docs/page.md"
    page.write_text("Prose.\n".join(f"<!-- table {at} -->\nold\n<!-- end -->\n" for at in places))
    line = [sys.executable, ROOT / "benchmarks/run.py", tmp_path, "--root", tmp_path]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "b.py" in done.stderr
    second, first, failed = page.read_text().split("Prose.")
    assert "| --flag |\n\n*`a.py DATA --flag`, on " in second and "old" not in second
    assert "| one |\n\nBelow it." in first
    assert "old" in failed and "half" not in failed
