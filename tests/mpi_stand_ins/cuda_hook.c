// PAMI's CUDA hook, which only has to be there.
const int pami_cuda_hook = 1;
