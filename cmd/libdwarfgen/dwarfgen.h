/* dwarfgen's C library: what the command does, from memory to memory.
 *
 * Any number of threads may call it at once. It needs no setting up and prints
 * nothing. docs/embedding.md says how to build it, and how it treats fork and signals.
 */
#ifndef DWARFGEN_H
#define DWARFGEN_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The outcome of a call. It owns all that it points to, until dwarfgen_free.
 * Later versions may add fields at the end, so only the library allocates one. */
typedef struct dwarfgen_result {
    /* NULL on success. Otherwise the command's message, in UTF-8. */
    const char *error;
    /* The output, aligned for any type, or NULL after an error. A zero byte
     * follows it, so that text is also a C string. */
    const void *data;
    /* The bytes in data, without that zero. */
    size_t size;
    /* A message for each thing that the output leaves out, and then NULL. */
    const char *const *warnings;
} dwarfgen_result;

/* Turns a JSON description into a debug ELF.
 *
 * attach, unless NULL, is a binary or a PTX or assembly text. The output is then
 * a copy of it with the debug information added.
 *
 * options, unless NULL, holds the command's flags and then NULL, as in
 * {"--dwarf=5", "--build-id", NULL}. Files that the description names are
 * relative to the working directory, or to DIR with "--files-in=DIR".
 *
 * The arguments stay the caller's, and are neither changed nor kept. The caller
 * frees the result, which is NULL only if there was no memory for it. */
dwarfgen_result *dwarfgen_emit(const char *description, size_t description_size,
                               const void *attach, size_t attach_size,
                               const char *const *options);

/* Memory that stands for a file, wherever an argument is its name. */
typedef struct dwarfgen_input {
    const char *name;
    const void *data;
    size_t size;
} dwarfgen_input;

/* Does what a command does: "explain", "lookup", "verify" or "list", whose output
 * is their JSON, an object on each line; or "pack", whose output is the file.
 *
 * arguments holds the command's flags and operands and then NULL, as in
 * {"--demangle", "k.cubin", "saxpy+0x40", NULL}. lookup also answers each line of an
 * input named "queries". With "--session=NAME" it keeps the binary open for later
 * calls with that name, until the command "close" is given NAME. Close it before
 * you use the name for another binary, since changed contents are not noticed.
 *
 * Arguments and the result are owned as for dwarfgen_emit. */
dwarfgen_result *dwarfgen_call(const char *command, const char *const *arguments,
                               const dwarfgen_input *inputs, size_t input_count);

/* Frees a result, on any thread. NULL is allowed. */
void dwarfgen_free(dwarfgen_result *result);

#ifdef __cplusplus
}
#endif

#endif
