"""Private, throwaway PostgreSQL clusters that have the extension.

Nothing is written to the system's installation.  PostgreSQL finds its files
relative to its executable, so a copy of the executables beside links to
everything else is an installation of our own.  Clusters listen on a socket in
their own directory only, and never run as root.
"""

import fcntl
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PG_CONFIG = os.environ.get("PG_CONFIG", "pg_config")
SUPERUSER = "postgres"
# Settings for a cluster that takes our statements outside DO LANGUAGE cql too
BARE_STATEMENTS = {"shared_preload_libraries": "stream, stream_grammar"}
# Compiler options for a build whose speed at run time does not matter
QUICK_BUILD = "-O0 -g0 -U_FORTIFY_SOURCE"
# A stream.state_memory for every cluster, whatever a test asks for
FORCED_STATE_MEMORY = os.environ.get("STREAM_TEST_STATE_MEMORY")
# With a number here, every cluster's views take and leave up to so many helpers at random.
FORCED_HELPERS = os.environ.get("STREAM_TEST_HELPERS")


def pg_config(option: str, program: str | Path = PG_CONFIG) -> Path:
    return Path(subprocess.check_output([program, option], text=True).strip())


def _server_user() -> dict[str, Any]:
    """Arguments that make subprocess drop root, if we have it."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _sanitizer_environment(directory: Path) -> dict[str, str]:
    """What a plain server needs in order to load the library of `make sanitize`."""
    if "address" not in os.environ.get("SANITIZE", ""):
        return {}
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    # Start the runtime first. Started from another library's constructor, it can deadlock libc.
    starter = directory / "sanitizer.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-fsanitize=address", "-Wl,-z,initfirst", "-xc", "-",
                    "-o", starter], input=b"int unused;", check=True)
    # PostgreSQL frees little before it exits, and measures its stack by local variables.
    return {"LD_PRELOAD": f"{runtime}:{starter}", "UBSAN_OPTIONS": "print_stacktrace=1",
            "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0"}


def _link_missing(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for item in source.iterdir():
        own = target / item.name
        if not os.path.lexists(own):
            own.symlink_to(item)
        elif own.is_dir() and not own.is_symlink():
            _link_missing(item, own)


@contextmanager
def locked(source: Path) -> Iterator[None]:
    """Keep other processes, such as parallel tests, from building in a source tree."""
    descriptor = os.open(source, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _make_command(config: str) -> list[str]:
    return ["make", f"-j{os.cpu_count()}", "with_llvm=no", f"PG_CONFIG={config}"]


def make(*arguments: str, source: Path = ROOT, config: str = PG_CONFIG) -> None:
    with locked(source):
        subprocess.run([*_make_command(config), "-s", *arguments], cwd=source, check=True)


def install_with_progress(destination: Path) -> None:
    """Like make_install, for someone who is watching. It counts the commands that make echoes."""
    total = len(list(ROOT.glob("src/**/*.c")))
    command = [*_make_command(PG_CONFIG), "--no-silent", "install", f"DESTDIR={destination}"]
    with locked(ROOT), subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE,
                                        text=True) as process:
        assert process.stdout is not None
        sources = (line.split()[-1] for line in process.stdout if " -c -o " in line)
        for count, source in enumerate(sources, 1):
            status = f"Compiling {count} of at most {total} files: {source}"
            if sys.stdout.isatty():
                print(f"\r{status}\x1b[K", end="", flush=True)
            elif count % 50 == 1:
                print(status, flush=True)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    print("\r\x1b[K" * sys.stdout.isatty() + "Built. Starting a throwaway cluster.", flush=True)


def make_install(destination: Path, source: Path = ROOT,
                 config: str = PG_CONFIG, optimize: bool = True) -> None:
    """Build the extension, and install it under a directory."""
    make("install", f"DESTDIR={destination}", *([] if optimize else [f"COPT={QUICK_BUILD}"]),
         source=source, config=config)


class Installation:
    """The extension, in a private copy of the installed PostgreSQL.

    `install` puts the extension's files under the directory that stands for /.
    """

    def __init__(self, directory: Path, install: Callable[[Path], object] = make_install,
                 config: str = PG_CONFIG) -> None:
        self.directory = directory
        self.root = directory / "install"
        self.pristine = directory / "pristine"  # what initdb made, to copy for each cluster
        self.server_environment = _sanitizer_environment(directory)
        theirs = {option: pg_config(option, config)
                  for option in ("--bindir", "--sharedir", "--pkglibdir")}
        if os.environ.get("STREAM_IN_PLACE") and config == PG_CONFIG:
            self.bindir = theirs["--bindir"]
            # -C leaves unchanged files alone, since another test's server may be reading them.
            make("install", "DESTDIR=", "INSTALL=install -C")
            return

        self.bindir = self._private(theirs["--bindir"])
        self.bindir.mkdir(parents=True)
        for program in ("postgres", "initdb", "pg_ctl", "pg_config"):
            shutil.copy(theirs["--bindir"] / program, self.bindir)
        if not pg_config("--sharedir", self.bindir / "pg_config").is_relative_to(directory):
            sys.exit("This PostgreSQL cannot be relocated. Set STREAM_IN_PLACE=1 to install the "
                     f"extension into it, in {theirs['--pkglibdir']}.")
        install(self.root)
        for path in theirs.values():
            _link_missing(path, self._private(path))

    def _private(self, path: Path) -> Path:
        return self.root / path.relative_to("/")


class Cluster:
    """A data directory, and the server on it: a new one, or a base backup of another."""

    def __init__(self, installation: Installation, settings: Mapping[str, object] | None = None,
                 backup_of: "Cluster | None" = None) -> None:
        self.use(installation)
        self.directory = Path(tempfile.mkdtemp(dir=installation.directory))
        self.data = self.directory / "data"
        self.log = self.directory / "log"
        if user := _server_user():
            os.chown(self.directory, user["user"], user["group"])
        if backup_of is not None:
            self.run_as_server("pg_basebackup", "--dbname", backup_of.conninfo(), "--no-sync",
                               "--checkpoint=fast", "--pgdata", str(self.data))
        else:
            self._initialize(installation.pristine)
        self.configure({"shared_preload_libraries": "stream", "listen_addresses": "",
                        "timezone": "UTC", **(settings or {})})

    def use(self, installation: Installation) -> None:
        """Take the server and the extension's files from here at the next start."""
        self.bindir = installation.bindir
        self.server_environment = installation.server_environment

    def _initialize(self, pristine: Path) -> None:
        if pristine.exists():
            subprocess.run(["cp", "-Rp", pristine, self.data], check=True)
            return
        self.run_as_server("initdb", "--no-sync", "--auth=trust", f"--username={SUPERUSER}",
                           "--encoding=UTF8", "--locale=C", "-D", str(self.data))
        subprocess.run(["cp", "-Rp", self.data, pristine], check=True)

    def configure(self, settings: Mapping[str, object]) -> None:
        with open(self.data / "postgresql.conf", "a") as conf:
            conf.write(f"unix_socket_directories = '{self.directory}'\n")
            for name, value in settings.items():
                conf.write(f"{name} = '{value}'\n")
            if FORCED_STATE_MEMORY:
                conf.write(f"stream.state_memory = '{FORCED_STATE_MEMORY}'\n")
            if FORCED_HELPERS:
                conf.write(f"stream.debug_parallel = {FORCED_HELPERS}\n")

    def check_forced_setting(self) -> None:
        """The server only warns of a bad value, so the tests would pass with the default."""
        source = "SELECT source FROM pg_settings WHERE name = 'stream.state_memory'"
        if FORCED_STATE_MEMORY and self.psql(source, "-At") == "default\n":
            raise RuntimeError(f"STREAM_TEST_STATE_MEMORY was refused:\n{self.read_log()}")

    def read_log(self) -> str:
        """It mixes the encodings of all databases and clients."""
        return self.log.read_text(errors="replace")

    def run_as_server(self, program: str, *arguments: str) -> None:
        done = subprocess.run(
            [self.bindir / program, *arguments], cwd=self.directory,
            env={**self.environment(), **self.server_environment}, stdin=subprocess.DEVNULL,
            capture_output=True, text=True, start_new_session=True, **_server_user())
        if done.returncode != 0:
            log = self.read_log()[-2000:] if self.log.exists() else ""
            raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}{log}")

    def environment(self, database: str = "postgres") -> dict[str, str]:
        """An environment in which client programs reach this cluster and no other."""
        inherited = {k: v for k, v in os.environ.items()
                     if not k.startswith("PG") or k == "PG_CONFIG"}
        return {**inherited, "PGHOST": str(self.directory), "PGPORT": "5432",
                "PGUSER": SUPERUSER, "PGDATABASE": database}

    def conninfo(self, database: str = "postgres") -> str:
        return f"host={self.directory} port=5432 user={SUPERUSER} dbname={database}"

    def start(self, *options: str) -> None:
        """The options are the server's, and last until it stops."""
        self.run_as_server("pg_ctl", "start", "-w", "-D", str(self.data), "-l", str(self.log),
                           *(f"--options={option}" for option in options))

    def stop(self, mode: str = "fast") -> None:
        self.run_as_server("pg_ctl", "stop", "-w", "-m", mode, "-D", str(self.data))

    def psql(self, script: str, *options: str, database: str = "postgres") -> str:
        return subprocess.run(
            [self.bindir / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", *options], input=script,
            env=self.environment(database), stdout=subprocess.PIPE, text=True, check=True).stdout

    def __enter__(self) -> "Cluster":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if (self.data / "postmaster.pid").exists():
                self.stop("immediate")
        finally:
            shutil.rmtree(self.directory)


@contextmanager
def installed(install: Callable[[Path], object] = make_install,
              config: str = PG_CONFIG) -> Iterator[Installation]:
    """Build and install privately; remove it all on the way out, or on a signal."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, frame: sys.exit(128 + received))
    os.umask(0o022)
    # In /tmp, since the server's user must reach it and socket paths must be short.
    with tempfile.TemporaryDirectory(prefix="stream-", dir="/tmp") as directory:
        os.chmod(directory, 0o755)
        yield Installation(Path(directory), install, config)
