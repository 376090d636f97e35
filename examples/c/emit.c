// Describes a kernel that is in memory, and writes its debug ELF to standard output.
// In the repository's root:
//
//   go build -buildmode=c-shared -o libdwarfgen.so ./cmd/libdwarfgen
//   cc -Icmd/libdwarfgen examples/c/emit.c -L. -ldwarfgen -Wl,-rpath,"$PWD" -o emit
//   ./emit --dwarf=4 >twice.elf
#include <stdio.h>
#include <string.h>

#include "dwarfgen.h"

static const char description[] =
    "{\"version\": 1, \"target\": \"x86-64\", \"kernels\": [{"
    "\"name\": \"twice\", \"file\": \"k.toy\", \"line\": 1, \"code\": {\"hex\": \"8d043f c3\"},"
    "\"lines\": [{\"offset\": 0, \"line\": 2}, {\"offset\": 3, \"line\": 3}]}]}";

int main(int argc, char **argv) {
    const char *const *options = argc > 1 ? (const char *const *)argv + 1 : NULL;
    dwarfgen_result *result = dwarfgen_emit(description, strlen(description), NULL, 0, options);
    if (!result || result->error) {
        fprintf(stderr, "%s\n", result ? result->error : "out of memory");
        dwarfgen_free(result);
        return 1;
    }
    for (const char *const *warning = result->warnings; *warning; warning++)
        fprintf(stderr, "warning: %s\n", *warning);
    int written = fwrite(result->data, result->size, 1, stdout) == 1 && fflush(stdout) == 0;
    dwarfgen_free(result);
    return !written;
}
