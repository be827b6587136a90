"""A Temporal dev server and `plait` processes on loopback, for the tests and the benchmark."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from plait.temporal import Fleet
from tests.services import free_port, program

HERE = Path(__file__).parent

# By default Temporal puts each timer up to a second later, and so each retry of an activity.
EXACT_TIMERS = 'history.timerProcessorMaxTimeShift="10ms"'


def until(condition, seconds=60):
    """Wait for `condition()` to be true, and return it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return result


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Temporal:
    def __init__(self, folder, *settings):
        self.port, self.folder, self.settings = free_port(), folder, settings
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def start(self):
        command = [program("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        command += ["--port", str(self.port), "--db-filename", str(self.folder / "temporal.db")]
        command += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL"]
        command += [f"--dynamic-config-value={setting}" for setting in self.settings]
        log = self.folder / "temporal.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        until(lambda: "Metrics:" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Processes:
    """Starts `plait` commands on one database and one task queue, and kills them all at the end."""

    def __init__(self, temporal, db, folder, task_queue, environment):
        self.temporal, self.db, self.folder, self.task_queue = temporal, str(db), folder, task_queue
        self.environment = {**environment, "TEMPORAL_TASK_QUEUE": task_queue}
        self.address, self.started = temporal.address, []

    def start(self, *arguments):
        command = [sys.executable, "-c", "from plait.cli import main; main()", *arguments]
        command += ["--temporal", self.address, "--db", self.db]
        log = self.folder / f"{arguments[0]}-{len(self.started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                command, stdout=output, stderr=output, cwd=HERE.parent.parent, env=self.environment
            )
        process.log = log
        self.started.append(process)
        return process

    def ready(self, process, condition):
        until(lambda: condition() or process.poll() is not None)
        assert process.poll() is None, process.log.read_text()
        return process

    def workers(self, count, *arguments):
        started = [self.start("worker", *arguments) for _ in range(count)]
        return [self.ready(each, lambda each=each: "Working on" in each.log.read_text()) for each in started]

    def server(self, *arguments):
        port = free_port()
        process = self.start("serve", *arguments, "--port", str(port))
        process.url = f"http://127.0.0.1:{port}"
        return self.ready(process, lambda: listens(port))

    def kill_all(self):
        for process in self.started:
            process.send_signal(signal.SIGKILL)
            process.wait()


def named(*names):
    """Command-line arguments for some of the test graphs."""
    return [f"tests.temporal.graphs:{name}" for name in names]


def workflow_of(fleet, config):
    return fleet._workflows.handle(config["configurable"]["thread_id"])


def activities_in(history):
    return sum(event.HasField("activity_task_scheduled_event_attributes") for event in history.events)


@contextmanager
def running(temporal, db, folder):
    processes = Processes(temporal, db, folder, f"queue-{uuid.uuid4().hex[:8]}", os.environ)
    try:
        with Fleet(temporal.address, db=db, task_queue=processes.task_queue) as processes.fleet:
            yield processes
    finally:
        processes.kill_all()
        for process in processes.started:
            if len((log := process.log.read_text()).splitlines()) > 1:
                print(f"--- {process.log.name}, pid {process.pid}\n{log[-5000:]}")
