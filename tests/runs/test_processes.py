"""Real processes and real signals."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from tfdbench.records import require_records

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
RUN = [sys.executable, "-m", "tfdbench", "run", "--datasets", "synthetic", "--device", "cpu"]
GAUSSIAN = [*RUN, "--rates", "0.5", "--imputers", "gaussian", "--set", "steps=150"]
PLUGINS = """
import os, signal, time
import numpy as np
from tfdbench_baselines.simple import Mean

class Hangs(Mean):
    def fit(self, train, validation):
        time.sleep(1000)

class Crashes(Mean):
    def fit(self, train, validation):
        print("noise on stdout", flush=True)
        os.kill(os.getpid(), signal.SIGSEGV)

class RunsOutOfMemory(Mean):
    def impute(self, windows):
        if len(windows) > 1 and np.isnan(windows).mean() > 0.8:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().impute(windows)

class Slow(Mean):
    def fit(self, train, validation):
        with open(LOG, "a") as log:
            print(self.runtime.seed, os.getppid(), file=log)
        time.sleep(1)
        super().fit(train, validation)
"""


@pytest.fixture(autouse=True)
def use_subprocesses(private_directories, monkeypatch, tmp_path):
    monkeypatch.delenv("TFDBENCH_IN_PROCESS")
    monkeypatch.setenv("TFDBENCH_CHECKPOINT_SECONDS", "0.05")
    Path("plugin.py").write_text(f"LOG = {str(tmp_path / 'fits.log')!r}" + PLUGINS)


@pytest.fixture
def start_process():
    started = []

    def popen(command, **options):
        # A background job inherits SIGINT as ignored.
        options["preexec_fn"] = partial(signal.signal, signal.SIGINT, signal.default_int_handler)
        started.append(psutil.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, **options))
        return started[-1]

    yield popen
    for process in started:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def read_fit_log():
    return [line.split() for line in Path("fits.log").read_text().splitlines()] if Path("fits.log").exists() else []


def list_checkpoint_times():
    return [path.stat().st_mtime_ns for path in Path("cache/fits").glob("*.journal/stage-*")]


def test_run_resumes_after_sigkill_sigterm_and_sigint(start_process, cli, monkeypatch):
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT):
        before, process = list_checkpoint_times(), start_process(GAUSSIAN)
        wait_until(lambda before=before: list_checkpoint_times() != before)
        process.send_signal(number)
        _, output = process.communicate(timeout=60)  # the child holds this pipe too, so it has ended as well
        if number != signal.SIGKILL:
            assert (process.returncode, "repeat the command" in output, "Traceback" in output) == (
                128 + number,
                True,
                False,
            )
    subprocess.run(GAUSSIAN, check=True)
    monkeypatch.setenv("TFDBENCH_CACHE", "other")
    cli([*GAUSSIAN[3:], "--results", "unbroken", "--in-process"])
    (resumed,), (uninterrupted,) = (require_records(Path(name)) for name in ("results", "unbroken"))
    assert resumed.resumed_from_step > 0 == uninterrupted.resumed_from_step
    assert resumed.metrics == uninterrupted.metrics


def test_hanging_or_crashing_imputer_fails_only_its_runs(cli):
    imputers = "plugin.py:Hangs plugin.py:Crashes plugin.py:RunsOutOfMemory lerp"
    assert cli(f"run --datasets synthetic --rates 0.9 0.1 --imputers {imputers} --timeout 6s").exit_code == 1
    errors = {(record.imputer, record.rate): record.error for record in require_records(Path("results"))}
    assert "timeout of 6 s" in errors["plugin.py:Hangs", 0.1]
    assert "SIGSEGV" in errors["plugin.py:Crashes", 0.1]
    assert "lack of memory" in errors["plugin.py:RunsOutOfMemory", 0.9]
    assert errors["plugin.py:RunsOutOfMemory", 0.1] is errors["lerp", 0.9] is None


def test_concurrent_commands_train_each_fit_once(start_process):
    both = [start_process([*RUN, "--imputers", "plugin.py:Slow", "--seeds", "0", "1"]) for _ in range(2)]
    assert [process.wait(120) for process in both] == [0, 0]
    assert (len(read_fit_log()), len(require_records(Path("results")))) == (2, 6)


def test_local_cluster_listens_on_loopback_only_and_fits_once(start_process):
    pytest.importorskip("distributed")
    process = start_process([*RUN, "--imputers", "plugin.py:Slow", "--seeds", "0", "1", "2", "--workers", "2"])
    wait_until(read_fit_log)
    sockets = [item for member in (process, *process.children(recursive=True)) for item in member.net_connections()]
    assert {item.laddr.ip for item in sockets if item.status == "LISTEN"} == {"127.0.0.1"}
    assert process.wait(120) == 0
    assert (len(read_fit_log()), len(require_records(Path("results")))) == (3, 9)


def test_fit_of_lost_worker_is_retried_without_shared_files(start_process, cli, monkeypatch, tmp_path):
    distributed = pytest.importorskip("distributed")
    grid = ["--imputers", "plugin.py:Slow", "lerp", "--seeds", "0", "1", "2"]
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        for name in ("first", "second"):
            Path(name).mkdir()
            monkeypatch.setenv("TFDBENCH_CACHE", str(tmp_path / name))
            worker = ["worker", cluster.scheduler_address, "--nthreads=1", "--no-nanny", "--host=127.0.0.1"]
            start_process([sys.executable, "-m", "dask", *worker, "--dashboard-address=127.0.0.1:0"], cwd=name)
        cluster.wait_for_workers(2, 120)
        monkeypatch.setenv("TFDBENCH_CACHE", str(tmp_path / "client"))
        client = start_process([*RUN, *grid, "--scheduler", cluster.scheduler_address])
        wait_until(read_fit_log)
        psutil.Process(int(read_fit_log()[0][1])).kill()
        assert client.wait(120) == 0, client.stderr.read()
    assert len(read_fit_log()) == 4
    cli([*RUN[3:], *grid, "--results", "plain", "--in-process"])
    distributed_metrics, plain = (
        [item.metrics for item in require_records(Path(name))] for name in ("results", "plain")
    )
    assert distributed_metrics == plain


def test_without_dask_the_message_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "tfdbench[dask]" in cli("run --datasets synthetic --imputers lerp --workers 2").stderr
