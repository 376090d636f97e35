//go:build unix

// The entry points. They keep a call out of Go where Go could not serve it.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "_cgo_export.h"
#include "call.h"

__typeof__(dwarfgen_call) *dwarfgen_call_forked;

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

// All entry points come here directly. In a copy of the library, a call from one
// to another could be bound to the original.
static dwarfgen_result *call(const char *command, const char *const *arguments, const dwarfgen_input *inputs, size_t count) {
    if (forked && dwarfgen_call_forked)
        return dwarfgen_call_forked(command, arguments, inputs, count);
    if (forked)
        return dwarfgen_failure("this process was forked, ", "which only the shared library on Linux survives");

    // A handler without SA_ONSTACK would overrun Go's small stack. Go also
    // changes the mask of a thread at its first call, which this undoes.
    sigset_t mask;
    dwarfgen_block_signals(&mask);
    dwarfgen_result *result = dwarfgenServe((char *)command, (char **)arguments, (dwarfgen_input *)inputs, count);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return result;
}

dwarfgen_result *dwarfgen_call(const char *command, const char *const *arguments, const dwarfgen_input *inputs, size_t input_count) {
    return call(command, arguments, inputs, input_count);
}

dwarfgen_result *dwarfgen_emit(const char *description, size_t description_size,
                               const void *attach, size_t attach_size,
                               const char *const *options) {
    dwarfgen_input inputs[] = {{"description", description, description_size}, {"attach", attach, attach_size}};
    return call("emit", options, inputs, attach || attach_size ? 2 : 1);
}

// This one is for the Python package alone. Its description is what marshal.dumps makes of a dict.
dwarfgen_result *dwarfgenEmitMarshalled(const char *description, size_t description_size,
                                        const void *attach, size_t attach_size,
                                        const char *const *options) {
    dwarfgen_input inputs[] = {{"marshalled", description, description_size}, {"attach", attach, attach_size}};
    return call("emit", options, inputs, attach || attach_size ? 2 : 1);
}

void dwarfgen_free(dwarfgen_result *result) { free(result); }
