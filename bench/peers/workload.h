/* The drivers' input, for C and C++. See README.md. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { FUNCTION_STRIDE = 0x2000, FILE_COUNT = 8, LAST_ROW_SIZE = 16, NAME_COUNT = 5000, SLOT_COUNT = 64, TYPE_SIZES = 4 };

struct text { uint8_t size; char bytes[63]; }; /* padded with NUL */

struct row { uint32_t offset, line; uint16_t column; uint8_t file, is_stmt; };
struct interval { uint32_t from, to, slot; };
struct variable { uint32_t name, type, line; struct interval live[4]; };

struct workload {
    uint32_t repeats, functions, inlines, row_count, variable_count;
    struct text names[NAME_COUNT], expressions[4][SLOT_COUNT][TYPE_SIZES];
    struct row rows[]; /* then the variables */
};

static const struct workload *load_workload(const char *path) {
    FILE *f = fopen(path, "rb");
    if (!f || fseek(f, 0, SEEK_END)) { perror(path); exit(1); }
    size_t size = ftell(f);
    rewind(f);
    void *data = malloc(size);
    if (!data || fread(data, 1, size, f) != size) { perror(path); exit(1); }
    fclose(f);
    return (const struct workload *)data;
}

/* The size of the function whose last row is given. */
static uint32_t function_size(const struct workload *w, const struct row *last) {
    return w->variable_count ? (uint32_t)FUNCTION_STRIDE : last->offset + LAST_ROW_SIZE;
}
