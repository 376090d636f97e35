//go:build ignore

// Runs the instrumented saxpy.c on 64 elements, with x[i] = i, y[i] = 1 and a = 2.
#include <stdio.h>

long saxpy(const int *x, int *y, int a, int n);
extern char reached[]; // a byte for each basic block

int main(void) {
    int x[64], y[64];
    for (int i = 0; i < 64; i++) {
        x[i] = i;
        y[i] = 1;
    }
    long total = saxpy(x, y, 2, 64);
    printf("y[5]=%d total=%ld reached[0]=%d\n", y[5], total, reached[0]);
    return 0;
}
