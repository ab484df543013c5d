"""Prints "ready" and sleeps in two threads, below calls that the interpreter makes in several ways.

Beside them is a pool of idle threads. With the argument "crash", the main thread crashes instead.
"""

import concurrent.futures
import os
import signal
import sys
import threading
import time


def größe(_):
    if sys.argv[1:] == ["crash"]:
        os.kill(os.getpid(), signal.SIGSEGV)  # segv
    time.sleep(1000)  # main thread


def batches():
    yield sorted([1], key=größe)


class Loader:
    def __init__(self):
        for _ in batches():
            pass


def prefetch(lock):
    print("ready", flush=True)
    lock.acquire()  # second thread


pool = concurrent.futures.ThreadPoolExecutor(3)
list(pool.map(time.sleep, [0.01] * 3))
held = threading.Lock()
held.acquire()
threading.Thread(target=prefetch, args=(held,), name="prefetch").start()
Loader()
