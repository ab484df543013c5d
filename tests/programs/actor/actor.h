#pragma once

#include "../probe.h"

extern int rank, size;

// The little that PMIx and PMI-1 have in common. Each build of the actor links one of the two.
int client_init(void); // whether it worked; the others end the program if they fail
void client_finalize(void);
void client_fence(int collect);
void client_put(const char* key, const char* value);
void client_expect(int owner, const char* key, const char* value);
void client_abort(int code);

void write_rubbish_to_sockets(int seed);
void scribble_on_shared_memory(int seed);
void attach_as_another_user(void);
