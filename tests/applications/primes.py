"""Counts primes in shares, with point-to-point, collective and file calls."""

from array import array
from math import isqrt

from mpi4py import MPI

world = MPI.COMM_WORLD
limit = world.bcast(20_000 if world.rank == 0 else None)
candidates = range(2 + world.rank, limit, world.size)
primes = [n for n in candidates if all(n % d for d in range(2, isqrt(n) + 1))]

neighbours = world.sendrecv(primes, dest=(world.rank + 1) % world.size)
shares = world.gather(len(neighbours))
total = world.allreduce(sum(primes))
nodes = world.allreduce(world.Split_type(MPI.COMM_TYPE_SHARED).rank == 0)

shared_file = MPI.File.Open(world, "counts", MPI.MODE_CREATE | MPI.MODE_WRONLY)
shared_file.Write_at_all(world.rank * 8, array("q", [len(primes)]))
shared_file.Close()
world.Barrier()

if world.rank == 0:
    with open("counts", "rb") as counts:
        count = sum(array("q", counts.read()))
    print(f"{count} primes with sum {total}, in shares of {shares}, on {int(nodes)} nodes")
