"""The events that strike the service and its database. Each returns whether it was carried out."""

import copy
import time

from tests.chaos.evidence import Era, Span


class Outages:
    def __init__(self, service, database, directory, people, evidence):
        self._service, self._database, self._directory = service, database, directory
        self._people, self._evidence = people, evidence
        self._backups = {}

    def kill(self, event, seconds):
        with self._service.lock:
            self._service.kill()
            time.sleep(seconds)
            self._service.start()
        return True

    def cut_database(self, event, seconds):
        with self._service.lock, self._database.cut_off():
            time.sleep(seconds)
        return True

    def back_up(self, event):
        with self._service.lock:
            era = self._evidence.eras[-1]
            remembered = [*era.inherited, Span(era.span.start, time.time())]
            self._database.back_up(self._directory / f"backup-{event.number}")
            self._backups[event.number] = remembered, dict(era.orders), copy.deepcopy(era.locks)
        return True

    def restore(self, event, backup, cancel_first):
        """With `cancel_first`, cancel the unfinished tasks before an orchestrator starts, as the manual says to."""
        if backup not in self._backups:
            return False
        with self._service.lock:
            self._service.kill()
            # The oracle needs the tasks that are about to be forgotten, exactly as the kill left them.
            self._service.start("--role=api")
            self.close_era()
            self._service.kill()
            self._people.undo_blind_swaps()
            self._people.await_bmcs()
            self._database.restore(self._directory / f"backup-{backup}")
            self._evidence.eras[-1].span.end = now = time.time()
            self._evidence.eras.append(Era(Span(now), *copy.deepcopy(self._backups[backup])))
            if cancel_first:
                self._service.start("--role=api")
                for status in ("queued", "running"):
                    for task in self._service.get("/tasks", status=status, roots="true"):
                        self._service.request("POST", f"/tasks/{task['task_id']}/cancel")
                self._service.kill()
            self._service.start()
        return True

    def close_era(self):
        self._evidence.eras[-1].tasks = {task["task_id"]: task for task in self._service.get("/tasks")}
