"""workers.py WAY [START_METHOD]: a rank with worker processes.

stuck     one worker of a pool of three prints "ready" and waits for a writer of "fifo"
private   three workers use 200 MiB each
shared    five forks share the parent's 200 MiB
crash     a worker crashes, and the parent then fails

Those that use memory print "ready" when all have it, and end once the file "go" exists.
"""

import multiprocessing
import os
import sys
import time


def decode(item):
    if item == 1:
        print("ready", flush=True)
        open("fifo").close()  # stuck


def hold(barrier, mebibytes):
    block = b"x" * (mebibytes << 20)
    barrier.wait()
    while not os.path.exists("go"):
        time.sleep(0.02)
    return block


def crash():
    os.abort()  # abort


def main(way):
    context = multiprocessing.get_context(sys.argv[2] if len(sys.argv) > 2 else "fork")
    if way == "stuck":
        with context.Pool(3) as pool:
            return pool.map(decode, range(3), 1)
    if way == "crash":
        worker = context.Process(target=crash)
        worker.start()
        worker.join()
        sys.exit(3)
    count, mebibytes = (3, 200) if way == "private" else (5, 0)
    block = b"x" * ((200 - mebibytes) << 20)
    barrier = context.Barrier(count + 1)
    workers = [context.Process(target=hold, args=(barrier, mebibytes)) for _ in range(count)]
    for worker in workers:
        worker.start()
    barrier.wait()
    print("ready", flush=True)
    for worker in workers:
        worker.join()
    return block


if __name__ == "__main__":
    main(sys.argv[1])
