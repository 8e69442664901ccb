"""Times on one thread, in this process or in a new one."""

import os
import subprocess
import sys
import time

from threadpoolctl import threadpool_limits

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


@threadpool_limits.wrap(1)
def timed(work, laps=1):
    """What the work gives, and the least seconds that it took."""
    seconds = []
    for _ in range(laps):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def process_seconds(*arguments, laps=3, statuses=(0,)):
    """Of Python with these arguments, from its start to its end."""
    environment = os.environ | ONE_THREAD
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled once
    command = [sys.executable, *arguments]
    done, seconds = timed(
        lambda: subprocess.run(command, env=environment, capture_output=True), laps
    )
    assert done.returncode in statuses, done.stderr.decode()
    return seconds


# getrusage would give the peak of the process that this one was forked from, if that is higher.
ALONE = """
{}
import pathlib, re, time
start = time.perf_counter()
{}
print(time.perf_counter() - start)
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def alone(setup, timed):
    """The seconds and the peak memory of some code in a process of its own. It needs Linux."""
    said = subprocess.check_output([sys.executable, "-c", ALONE.format(setup, timed)], text=True)
    seconds, kilobytes = map(float, said.split())
    return {"seconds": seconds, "process MB": kilobytes / 1000}
