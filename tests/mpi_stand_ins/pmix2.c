// PMIx 2.x, to look at: it has PMIx_Init, and none of the calls that came with version 3.
int PMIx_Init(void) {
    return -1;
}
