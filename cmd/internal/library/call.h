// What call.c and shared_linux.c have in common. It is no part of the API.
#include <signal.h>

#include "dwarfgen.h"

#pragma GCC visibility push(hidden)

// Serves calls in a forked child, or is NULL if nothing can.
extern __typeof__(dwarfgen_call) *dwarfgen_call_forked;

// Returns a result whose error is the two strings joined.
dwarfgen_result *dwarfgen_failure(const char *what, const char *why);

// Blocks, on this thread, each signal that is the host's business and not Go's.
void dwarfgen_block_signals(sigset_t *previous);

#pragma GCC visibility pop
