// Built for a libpmix that has a helper which no real one has.

#include <pmix.h>

void pmix_only_at_ibm(void);

int main(void) {
    PMIx_Error_string(PMIx_Init(NULL, NULL, 0));
    pmix_only_at_ibm();
    return 0;
}
