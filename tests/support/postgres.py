"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psycopg2

from tests.support.programs import free_port


def programs():
    """Return the directory of PostgreSQL's server programs, or None. A dump needs the client that is in there too."""
    on_path = shutil.which("pg_ctl")
    return Path(on_path).resolve().parent if on_path else max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


def dump(url, file):
    subprocess.run([programs() / "pg_dump", "--format=custom", "--compress=0", "--file", file, url], check=True)


def restore(url, file):
    subprocess.run([programs() / "pg_restore", "--exit-on-error", "--dbname", url, file], check=True)
    subprocess.run([programs() / "vacuumdb", "--quiet", "--analyze", url], check=True)


class Postgres:
    def __init__(self, durable=False):
        self.port = free_port()
        self._durable = durable
        self._directory = Path(tempfile.mkdtemp(prefix="drydock-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None

    def __enter__(self):
        if self._user:
            shutil.chown(self._directory, self._user)
        self._run("initdb", "--username=drydock", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        if (self._directory / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._directory)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._directory} -N 200" + ("" if self._durable else " -F")
        self._run("pg_ctl", "start", "--wait", "--log", self._directory / "log", "-o", options)

    def stop(self):
        """As abruptly as a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    @property
    def pid(self):
        return int((self._directory / "data" / "postmaster.pid").read_text().split()[0])

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers on them."""
        master = self.pid
        os.kill(master, signal.SIGSTOP)
        children = list(map(int, Path(f"/proc/{master}/task/{master}/children").read_text().split()))
        try:
            for child in children:
                os.kill(child, signal.SIGSTOP)
            yield
        finally:
            for process in (*children, master):
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGCONT)

    def new_database(self):
        name = f"test_{uuid4().hex}"
        connection = psycopg2.connect(host="127.0.0.1", port=self.port, user="drydock", dbname="postgres")
        connection.autocommit = True
        connection.cursor().execute(f"CREATE DATABASE {name}")
        connection.close()
        return f"postgresql://drydock@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments, "-D", self._directory / "data"]
        subprocess.run(command, user=self._user, cwd=self._directory, check=True, stdout=subprocess.DEVNULL)
