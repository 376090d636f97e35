// The values that probe.json describes. Built and run in gdb by languages_test.go.
#include <stdint.h>

float cells[6] = {1, 2, 3, 4, 5, 6};

struct {
  struct { uint32_t tag; float a, b; } circle, box;       // 0, 12
  uint32_t empty[3];                                      // 24
  int8_t order[4];                                        // 36
  float *some, *none;                                     // 40, 48
  struct { float *data; uint64_t length; } slice;         // 56
  struct { float *data; int32_t start, size[2], step[2]; } tensor, turned, reversed; // 72, 104, 136
  struct { float *data; int64_t first, last; } bounded, unallocated;                 // 168, 192
  uint32_t letter;                                        // 216
  uint8_t nibbles[2], nibble, spare;                      // 220, 222
  uint32_t big_endian;                                    // 224
} values = {
    {1, 1.5}, {2, 3, 4}, {9}, {-1, 7}, cells + 1, 0, {cells + 1, 3},
    {cells, 0, {2, 3}, {3, 1}}, {cells, 0, {3, 2}, {1, 3}}, {cells, 5, {2, 3}, {-3, -1}},
    {cells, -1, 2}, {0, 1, 1}, 0x3bb, {0xf1, 0x78}, 0xae, 0, 0x02010000,
};

// Its code is "int3; ret".
void probe(void *values, uint64_t r);

int main(void) { probe(&values, 0xdeadbeeffffffffd); }
