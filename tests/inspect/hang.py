"""Rank 1 blocks in load_batch(). Ranks 0 and 3 wait at one barrier, and rank 2 at another."""

from mpi4py import MPI


def load_batch():
    with open("fifo") as fifo:  # stuck
        return fifo.read()


def train(world):
    if world.rank == 1:
        load_batch()
    if world.rank == 2:
        world.Barrier()  # early barrier
    world.Barrier()  # late barrier


print("ready", flush=True)
train(MPI.COMM_WORLD)
