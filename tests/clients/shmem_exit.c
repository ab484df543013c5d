// The last PE ends the job with the status in the first argument, while the others wait.

#include "../programs/probe.h"

#include <shmem.h>

int main(int argc, char** argv) {
    EXPECT(argc == 2);
    shmem_init();
    if (shmem_my_pe() == shmem_n_pes() - 1)
        shmem_global_exit(number(argv[1]));
    shmem_barrier_all();
    return check_failed;
}
