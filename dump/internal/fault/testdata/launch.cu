// Runs a generated kernel twice: first with no fault, and then with the one that is planted.
// usage: launch CUBIN DATA BLOCKS THREADS B VICTIM WHEN FAR SLOT ADDEND POINTERS
// DATA has the buffers "in" and "table". ADDEND is added to the table's SLOT for the second run.
// POINTERS is "in" or "out" to add that buffer's address to all of the table, or else "none".
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(cudaError_t error) {
  if (error) printf("error: %s\n", cudaGetErrorString(error)), exit(1);
}

int main(int, char **argv) {
  static struct { unsigned in[4096]; long table[61 * 128]; } host, *device;
  FILE *data = fopen(argv[2], "rb");
  if (!data || fread(&host, sizeof host, 1, data) != 1) return 2;
  unsigned blocks = atol(argv[3]), threads = atol(argv[4]), b = atol(argv[5]), victim = 1000, when = atol(argv[7]), tile;
  long far = atol(argv[8]);
  char *out;
  check(cudaMalloc(&device, sizeof host));
  check(cudaMalloc(&out, 5 * 4096));
  void *in = device->in, *table = device->table;
  for (long &entry : host.table) entry += !strcmp(argv[11], "in") ? (long)in : !strcmp(argv[11], "out") ? (long)out : 0;

  cudaLibrary_t library;
  cudaKernel_t kernel;
  check(cudaLibraryLoadFromFile(&library, argv[1], 0, 0, 0, 0, 0, 0));
  check(cudaLibraryGetKernel(&kernel, library, "planted"));
  void *arguments[] = {&in, &out, &table, &far, &victim, &when, &b};
  for (int run = 0; run < 2; run++) {
    check(cudaMemcpy(device, &host, sizeof host, cudaMemcpyHostToDevice));
    check(cudaLaunchKernel((void *)kernel, blocks, threads, arguments));
    check(cudaMemcpy(&tile, out + 4 * 4096, 4, cudaMemcpyDeviceToHost));
    printf("TRUTH {\"in\": %lu, \"out\": %lu, \"tile\": %u}\n", (long)in, (long)out, tile);
    fflush(stdout);
    victim = atol(argv[6]);
    host.table[atol(argv[9])] += atol(argv[10]);
  }
}
