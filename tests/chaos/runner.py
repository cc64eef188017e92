"""Plays many histories at once, each in a worker process."""

import multiprocessing
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from contextlib import ExitStack, contextmanager

from tests.chaos.player import play
from tests.support.postgres import Postgres


class Runner:
    def __init__(self, workers, jobs, postgres_port):
        self.jobs, self._workers, self._postgres_port = jobs, workers, postgres_port

    def results(self, histories, is_enough=lambda: False):
        """Yield each result as it comes. Once `is_enough()`, no more histories start, and those under way finish."""
        histories, playing = iter(histories), set()
        while True:
            while len(playing) < self.jobs and not is_enough() and (history := next(histories, None)):
                playing.add(self._workers.submit(play, history, self._postgres_port))
            if not playing:
                return
            done, playing = wait(playing, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)


@contextmanager
def open_runner(jobs, needs_postgres):
    with ExitStack() as stack:
        port = stack.enter_context(Postgres()).port if needs_postgres else None
        workers = stack.enter_context(ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")))
        yield Runner(workers, jobs, port)
