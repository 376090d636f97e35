//go:build unix

// The entry points. They keep a call out of Go where Go could not serve it.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "_cgo_export.h"
#include "call.h"

__typeof__(dwarfgen_emit) *dwarfgen_emit_forked;

// Go's threads do not survive a fork, and any lock that they held stays held.
static int forked;

// A thread that has called Go enters it once more as it exits, through this
// pointer of runtime/cgo. It is weak because Go does not promise to keep it.
extern void (*x_crosscall2_ptr)(void) __attribute__((weak));

static void abandon_runtime(void) {
    forked = 1;
    if (&x_crosscall2_ptr)
        x_crosscall2_ptr = NULL;
}

// The runtime starts when the library is loaded, so a fork matters even before
// the first call. The priority puts this ahead of the host's own constructors.
__attribute__((constructor(101))) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, abandon_runtime);
}

dwarfgen_result *dwarfgen_failure(const char *what, const char *why) {
    static const char *const no_warnings[] = {NULL};
    size_t size = strlen(what) + strlen(why) + 1;
    dwarfgen_result *result = calloc(sizeof *result + size, 1);
    if (result) {
        snprintf((char *)(result + 1), size, "%s%s", what, why);
        result->error = (char *)(result + 1);
        result->warnings = no_warnings;
    }
    return result;
}

void dwarfgen_block_signals(sigset_t *previous) {
    // Faults cannot wait, and Go interrupts its own code with SIGURG.
    static const int needed[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGURG};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        sigdelset(&blocked, needed[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, previous);
}

dwarfgen_result *dwarfgen_emit(const char *description, size_t description_size,
                               const void *attach, size_t attach_size,
                               const char *const *options) {
    if (forked && dwarfgen_emit_forked)
        return dwarfgen_emit_forked(description, description_size, attach, attach_size, options);
    if (forked)
        return dwarfgen_failure("this process was forked, ", "which only the shared library on Linux survives");

    // A handler without SA_ONSTACK would overrun Go's small stack. Go also
    // changes the mask of a thread at its first call, which this undoes.
    sigset_t mask;
    dwarfgen_block_signals(&mask);
    dwarfgen_result *result = dwarfgenServe((void *)description, description_size, (void *)attach, attach_size, (char **)options);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return result;
}

void dwarfgen_free(dwarfgen_result *result) { free(result); }
