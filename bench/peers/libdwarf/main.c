/* Writes a workload with libdwarf's producer. See ../README.md. The producer
 * has no location lists, so this writes .debug_loc itself, as any user must. */
#include <libdwarf/dwarf.h>
#include <libdwarf/libdwarf.h>
#include <string.h>
#include <time.h>

#include "../workload.h"

#define OK(call) do { if ((call) != DW_DLV_OK) { \
    fprintf(stderr, "%s: %s\n", #call, dwarf_errmsg(err)); exit(1); } } while (0)

enum { TYPE_COUNT = 16, MAX_INLINES = 16, MAX_LIST_SIZE = 4 * (10 + sizeof(struct text)) + 8 };
typedef char name[24];

static const struct workload *w;
static name *file_names, *type_names, *inline_names, *function_names;
static const char *section_names[32];
static int section_count;
static Dwarf_Error err;
static Dwarf_P_Debug dbg;
static Dwarf_P_Attribute attr;

static name *numbered(const char *format, int n) {
    name *names = calloc(n + 1, sizeof *names);
    for (int i = 0; i < n; i++) snprintf(names[i], sizeof *names, format, i);
    return names;
}

static int new_section(const char *name, int size, Dwarf_Unsigned type, Dwarf_Unsigned flags,
                       Dwarf_Unsigned link, Dwarf_Unsigned info, Dwarf_Unsigned *symbol, void *user, int *e) {
    *symbol = 0;
    if (!strncmp(name, ".rel", 4)) return 0; /* addresses are final */
    section_names[++section_count] = name;
    return section_count;
}

static Dwarf_P_Die entry(Dwarf_Tag tag, Dwarf_P_Die parent, char *name) {
    Dwarf_P_Die d;
    OK(dwarf_new_die_a(dbg, tag, parent, 0, 0, 0, &d, &err));
    if (name) OK(dwarf_add_AT_name_a(d, name, &attr, &err));
    return d;
}

static void number(Dwarf_P_Die d, Dwarf_Half at, uint64_t value) {
    OK(dwarf_add_AT_any_value_uleb_a(d, at, value, &attr, &err));
}

static void low_pc(Dwarf_P_Die d, uint64_t pc) {
    OK(dwarf_add_AT_targ_address_c(dbg, d, DW_AT_low_pc, pc, 0, &attr, &err));
}

static void reference(Dwarf_P_Die d, Dwarf_Half at, Dwarf_P_Die to) {
    OK(dwarf_add_AT_reference_c(dbg, d, at, to, &attr, &err));
}

static void lines(void) {
    Dwarf_Unsigned id;
    for (int i = 0; i < FILE_COUNT; i++) OK(dwarf_add_file_decl_a(dbg, file_names[i], 0, 0, 0, &id, &err));
    const struct row *r = w->rows;
    for (size_t f = 0; f < w->functions; f++) {
        uint64_t pc = f * FUNCTION_STRIDE;
        OK(dwarf_lne_set_address_a(dbg, pc, 0, &err));
        for (const struct row *end = r + w->row_count / w->functions; r < end; r++)
            OK(dwarf_add_line_entry_c(dbg, r->file + 1, pc + r->offset, r->line, r->column, r->is_stmt,
                                      0, 0, 0, 0, 0, &err));
        OK(dwarf_lne_end_sequence_a(dbg, pc + function_size(w, r - 1), &err));
    }
}

/* Writes a location list at p and returns its end. */
static uint8_t *locations(uint8_t *p, const struct variable *v, uint32_t pc) {
    for (int k = 0; k < 4; k++) {
        uint32_t range[2] = {pc + v->live[k].from, pc + v->live[k].to};
        const struct text *expression = &w->expressions[k][v->live[k].slot][v->type % TYPE_SIZES];
        memcpy(p, range, 8), p += 8;
        *p++ = expression->size, *p++ = 0;
        memcpy(p, expression->bytes, expression->size), p += expression->size;
    }
    memset(p, 0, 8);
    return p + 8;
}

/* Returns the size of the .debug_loc that it writes to loc. */
static size_t entries(Dwarf_P_Die root, uint8_t *loc) {
    Dwarf_P_Die types[TYPE_COUNT], origins[MAX_INLINES];
    for (int i = 0; i < TYPE_COUNT; i++) {
        types[i] = entry(DW_TAG_base_type, root, type_names[i]);
        number(types[i], DW_AT_encoding, DW_ATE_signed);
        number(types[i], DW_AT_byte_size, 1 << i % 4);
    }
    for (size_t j = 0; j < w->inlines; j++) {
        origins[j] = entry(DW_TAG_subprogram, root, inline_names[j]);
        number(origins[j], DW_AT_inline, DW_INL_inlined);
    }
    uint8_t *p = loc;
    const struct variable *v = (const struct variable *)(w->rows + w->row_count);
    for (size_t f = 0; f < w->functions; f++) {
        uint64_t pc = f * FUNCTION_STRIDE;
        Dwarf_P_Die function = entry(DW_TAG_subprogram, root, function_names[f]);
        low_pc(function, pc);
        number(function, DW_AT_high_pc, FUNCTION_STRIDE);
        for (const struct variable *end = v + w->variable_count / w->functions; v < end; v++) {
            Dwarf_P_Die d = entry(DW_TAG_variable, function, (char *)w->names[v->name].bytes);
            reference(d, DW_AT_type, types[v->type]);
            number(d, DW_AT_decl_line, v->line);
            OK(dwarf_add_AT_dataref_a(dbg, d, DW_AT_location, p - loc, 0, &attr, &err));
            p = locations(p, v, pc);
        }
        for (size_t j = 0; j < w->inlines; j++) {
            Dwarf_P_Die d = entry(DW_TAG_inlined_subroutine, function, 0);
            reference(d, DW_AT_abstract_origin, origins[j]);
            low_pc(d, pc + 512 * j);
            number(d, DW_AT_high_pc, 256);
            number(d, DW_AT_call_line, j + 1);
        }
    }
    return p - loc;
}

/* Appends, because a section arrives in pieces. */
static void save(const char *output, const char *section, const void *data, size_t size) {
    if (!output) return;
    char path[4096];
    snprintf(path, sizeof path, "%s%s", output, section);
    FILE *f = fopen(path, "ab");
    if (!f || fwrite(data, 1, size, f) != size || fclose(f)) { perror(path); exit(1); }
}

static void build(const char *output) {
    section_count = 0;
    /* With 64-bit addresses, dwarf_add_AT_dataref_a in release 20210528 writes 8 bytes
     * for a 4-byte DW_FORM_sec_offset, so location lists need 32-bit addresses. */
    Dwarf_Unsigned pointer = w->variable_count ? DW_DLC_POINTER32 : DW_DLC_POINTER64;
    OK(dwarf_producer_init(pointer | DW_DLC_SYMBOLIC_RELOCATIONS | DW_DLC_TARGET_LITTLEENDIAN,
                           new_section, 0, 0, 0, "x86_64", "V4",
                           "minimum_instruction_length=1,line_base=-5,line_range=14,opcode_base=13,default_is_stmt=1",
                           &dbg, &err));
    Dwarf_P_Die root = entry(DW_TAG_compile_unit, 0, file_names[0]);
    low_pc(root, 0);
    if (w->row_count) lines();
    if (w->variable_count) {
        uint8_t *loc = malloc((size_t)MAX_LIST_SIZE * w->variable_count);
        save(output, ".debug_loc", loc, entries(root, loc));
        free(loc);
    }
    OK(dwarf_add_die_to_debug_a(dbg, root, &err));
    Dwarf_Signed pieces, section;
    OK(dwarf_transform_to_disk_form_a(dbg, &pieces, &err));
    for (Dwarf_Signed i = 0; i < pieces; i++) {
        Dwarf_Unsigned size;
        Dwarf_Ptr data;
        OK(dwarf_get_section_bytes_a(dbg, i, &section, &size, &data, &err));
        save(output, section_names[section], data, size);
    }
    OK(dwarf_producer_finish_a(dbg, &err));
}

int main(int argc, char **argv) {
    w = load_workload(argv[1]);
    file_names = numbered("f%d.cl", FILE_COUNT);
    type_names = numbered("t%d", TYPE_COUNT);
    inline_names = numbered("inl%d", w->inlines);
    function_names = numbered("kernel_%d", w->functions);
    clock_t start = clock();
    for (size_t i = 0; i < w->repeats; i++) build(0);
    printf("%.6f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    if (argc > 2) build(argv[2]);
}
