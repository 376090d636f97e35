// What only the shared library can do: keep the host's signals off Go's threads,
// and serve a forked child. Nothing refers to this file, so a linker leaves it
// out when it takes the static library.
//
// Go cannot start its runtime twice. A child therefore loads a copy of the whole
// library, which has a runtime of its own, and passes each call on to that.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "call.h"

// The library's file. A mapping still serves after the host has changed its
// directory or its user or closed its descriptors, or the file was replaced.
static const char *image = MAP_FAILED;
static size_t image_size;

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static __typeof__(dwarfgen_call) *copy; // this process's own; guarded by loading

static void map_image(void) {
    Dl_info library;
    struct stat file;
    int fd = dladdr(&image, &library) ? open(library.dli_fname, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    if (fstat(fd, &file) == 0) {
        image_size = file.st_size;
        image = mmap(NULL, image_size, PROT_READ, MAP_PRIVATE, fd, 0);
    }
    close(fd);
}

// Loads a copy from an empty file in memory. Returns NULL, or why it could not.
static const char *load_from(int fd) {
    for (size_t done = 0; done < image_size;) {
        ssize_t n = write(fd, image + done, image_size - done);
        if (n < 0)
            return strerror(errno);
        done += n;
    }
    // A debugger opens the same path, so that must not go through "self".
    char directory[PATH_MAX], path[PATH_MAX + 16];
    if (!realpath("/proc/self/fd", directory))
        return "/proc is not mounted";
    // dlopen knows a library by its spelling, which an ancestor may have used.
    do {
        strcat(directory, "/");
        snprintf(path, sizeof path, "%s%d", directory, fd);
    } while (dlopen(path, RTLD_NOW | RTLD_NOLOAD));

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    copy = library ? dlsym(library, "dwarfgen_call") : NULL;
    return copy ? NULL : dlerror();
}

static const char *load_copy(void) {
    if (image == MAP_FAILED)
        return "its file could not be read";
    int fd = memfd_create("libdwarfgen", MFD_CLOEXEC);
    if (fd < 0)
        return strerror(errno);
    const char *fault = load_from(fd);
    if (fault)
        close(fd);
    return fault;
}

static dwarfgen_result *call_in_copy(const char *command, const char *const *arguments, const dwarfgen_input *inputs, size_t count) {
    pthread_mutex_lock(&loading);
    const char *fault = copy ? NULL : load_copy();
    pthread_mutex_unlock(&loading);
    if (fault)
        return dwarfgen_failure("loading the library again after a fork: ", fault);
    return copy(command, arguments, inputs, count);
}

// Go handles these signals in place of the host, and passes on those that are not its own.
static const int taken[] = {SIGSEGV, SIGBUS, SIGFPE, SIGPIPE, SIGURG};
enum { taken_count = sizeof taken / sizeof *taken };
static struct sigaction host_actions[taken_count];

// The linker puts these around the library's code.
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _etext[] __attribute__((visibility("hidden")));

// In a child, Go's handlers could hang where the process should have died.
static void give_back_signals(void) {
    for (int i = 0; i < taken_count; i++) {
        struct sigaction action;
        sigaction(taken[i], NULL, &action);
        const char *handler = (const char *)action.sa_sigaction;
        if (handler >= __ehdr_start && handler < _etext)
            sigaction(taken[i], &host_actions[i], NULL);
    }
}

static __thread int holds_loading;

// A fork waits for a load, or its child would find the dynamic linker half way
// through. The wait is bounded because, before glibc 2.36, the end of a load
// waits in pthread_atfork for the fork. By then the linker's tables are whole.
static void before_fork(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    holds_loading = pthread_mutex_timedlock(&loading, &deadline) == 0;
}

static void after_fork_in_parent(void) {
    if (holds_loading)
        pthread_mutex_unlock(&loading);
}

static void after_fork_in_child(void) {
    pthread_mutex_init(&loading, NULL);
    copy = NULL;
    give_back_signals();
}

static sigset_t host_mask;

// Go's constructor runs between the next two. Its threads inherit the mask that
// it finds, and would otherwise die of a signal that the host blocks to wait for.
__attribute__((constructor(101))) static void before_go_starts(void) {
    for (int i = 0; i < taken_count; i++)
        sigaction(taken[i], NULL, &host_actions[i]);
    map_image();
    dwarfgen_call_forked = call_in_copy;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    dwarfgen_block_signals(&host_mask);
}

__attribute__((constructor)) static void after_go_starts(void) {
    pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
}
