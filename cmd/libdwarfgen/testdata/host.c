// A host that uses threads, signals and fork. .ci/embedding links it with each
// kind of library, and defines STATIC for the static one.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dwarfgen.h"

static const char text[] =
    "{\"version\": 1, \"target\": \"nvidia\", \"files\": {\"k.toy\": {\"text\": \"def k():\"}},"
    "\"kernels\": [{\"name\": \"k\", \"file\": \"k.toy\", \"line\": 1,"
    "\"code\": {\"hex\": \"00000000 00000000 00000000 00000000\"}}]}";

static dwarfgen_result *first;
static atomic_int stop;

static dwarfgen_result *emit(void) { return dwarfgen_emit(text, strlen(text), NULL, 0, NULL); }

static void emit_again(void) {
    dwarfgen_result *r = emit();
    assert(!r->error && r->size == first->size && !memcmp(r->data, first->data, r->size));
    dwarfgen_free(r);
}

static void expect_error(dwarfgen_result *r, const char *part) {
    assert(r->error && strstr(r->error, part) && !r->data && !r->size && !r->warnings[0]);
    dwarfgen_free(r);
}

// Returns the wait status of a child that runs body. One that hangs dies of SIGKILL.
static int in_child(void (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        body();
        _exit(0);
    }
    int status;
    for (int waited = 0; waitpid(child, &status, WNOHANG) != child; waited++) {
        if (waited == 60000)
            kill(child, SIGKILL);
        usleep(1000);
    }
    return status;
}

static dwarfgen_result *look_up(void) {
    const char *arguments[] = {"--session=k", "binary", "k+0", NULL};
    dwarfgen_input binary = {"binary", first->data, first->size};
    return dwarfgen_call("lookup", arguments, &binary, 1);
}

static void look_up_again(void) {
    dwarfgen_result *r = look_up();
    assert(!r->error && strstr(r->data, "\"function\": \"k\""));
    dwarfgen_free(r);
}

static void test_reading(void) {
    look_up_again();
#ifndef STATIC
    assert(in_child(look_up_again) == 0);
#endif
    const char *name[] = {"k", NULL};
    dwarfgen_free(dwarfgen_call("close", name, NULL, 0));
    expect_error(dwarfgen_call("verify", NULL, NULL, 0), "one FILE");
    expect_error(dwarfgen_call(NULL, NULL, NULL, 0), "no command");
}

static void emit_in_child(void) {
#ifdef STATIC
    expect_error(emit(), "forked");
#else
    assert(!emit()->error);
#endif
}

static void emit_for_generations(void) {
    static int generation;
    emit_in_child();
    for (int fd = 3; fd < 64; fd++) // as a daemon does
        if (generation == 1)
            close(fd);
    if (++generation < 4)
        assert(in_child(emit_for_generations) == 0);
}

static void *keep_emitting(void *unused) {
    while (!stop)
        emit_again();
    return unused;
}

static void end_thread(void) { pthread_exit(NULL); }

// The child's only thread has called Go in the parent, and now exits.
static void *fork_and_end_thread(void *unused) {
    emit_again();
    assert(in_child(end_thread) == 0);
    return unused;
}

// This needs more than the stack of a goroutine.
static void on_signal(int number) {
    volatile char deep[1 << 16];
    for (size_t i = 0; i < sizeof deep; i++)
        deep[i] = number;
}

#ifndef STATIC
static void write_to_closed_pipe(void) {
    int ends[2];
    assert(pipe(ends) == 0 && close(ends[0]) == 0);
    assert(write(ends[1], "", 1) == -1);
}

static void fault(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    *(volatile int *)0 = 0;
}

static void test_signals_stay_the_hosts(void) {
    sigset_t term;
    int number;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, NULL);
    kill(getpid(), SIGTERM);
    usleep(50000); // time for a thread of Go's to take it, if one can
    assert(sigwait(&term, &number) == 0);
    pthread_sigmask(SIG_UNBLOCK, &term, NULL);

    assert(WTERMSIG(in_child(fault)) == SIGSEGV);
    assert(WTERMSIG(in_child(write_to_closed_pipe)) == SIGPIPE);
}
#endif

static void test_results(void) {
    sigset_t blocked, after;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    first = emit();
    pthread_sigmask(SIG_UNBLOCK, &blocked, &after);
    assert(sigismember(&after, SIGCHLD) && !sigismember(&after, SIGINT));

    assert(!first->error && !memcmp(first->data, "\177ELF", 4));
    assert((uintptr_t)first->data % 16 == 0 && ((const char *)first->data)[first->size] == 0);
    assert(first->warnings[0] && !first->warnings[1]); // DWARF 4 holds no source text

    expect_error(dwarfgen_emit(NULL, 0, NULL, 0, NULL), "");
    expect_error(dwarfgen_emit(NULL, 1, NULL, 0, NULL), "NULL");
    expect_error(dwarfgen_emit(text, strlen(text), "\177ELF", 4, NULL), "attach: ");
    expect_error(dwarfgen_emit(text, strlen(text), NULL, 0, (const char *[]){"--dwarf", "3", NULL}), "want one of 4, 5");
    dwarfgen_free(NULL);
}

static void test_busy_threads(void) {
    pthread_t threads[3], forker;
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, keep_emitting, NULL);
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < 30; i++, usleep(100))
            pthread_kill(threads[i % 3], SIGUSR1);
        assert(in_child(emit_for_generations) == 0);
        pthread_create(&forker, NULL, fork_and_end_thread, NULL);
        pthread_join(forker, NULL);
    }
    stop = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

int main(void) {
    assert(in_child(emit_in_child) == 0); // before any call
    test_results();
    test_reading();
#ifndef STATIC
    test_signals_stay_the_hosts();
#endif
    test_busy_threads();
    dwarfgen_free(first);
    return 0;
}
