// A program whose imports are looked at.

#include <pmix.h>

int main(void) {
#ifdef SPAWNS
    PMIx_Spawn(NULL, 0, NULL, 0, NULL);
#endif
    return PMIx_Init(NULL, NULL, 0);
}
