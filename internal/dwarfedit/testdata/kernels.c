// Kernels with inlined calls, blocks, loops, labels and real calls. They are compiled for x86-64 and for AMD.
#define INLINE static inline __attribute__((always_inline))
#define OUTLINE __attribute__((noinline, visibility("hidden")))

struct pair { int low, high; };
__attribute__((visibility("hidden"))) int weights[4] = {3, 1, 4, 1};

INLINE int square(int v) { return v * v + weights[v & 3]; }

INLINE int clamp(int v, struct pair bounds) {
    if (v < bounds.low)
        return square(bounds.low);
    int over = v - bounds.high;
    return over > 0 ? bounds.high : square(v);
}

OUTLINE int mix(int a, int b, int *out) {
    int local[4];
    for (int i = 0; i < 4; i++)
        local[i] = out[i] ^ (a << i);
    out[b] = local[a & 3];
    return square(a) - b;
}

OUTLINE int total(int *x, int n, int scale) {
    struct pair bounds = {x[0], x[1] + scale};
    int sum = 0;
    for (int i = 2; i < n; i++) {
        int v = clamp(x[i] * scale, bounds);
        if (v & 8) {
            int mixed = mix(v, i, x);
            if (mixed == 77)
                goto done;
            sum += square(mixed);
        }
        x[i] = v + sum;
    }
done:
    return sum + bounds.high;
}

OUTLINE int twice(int *x, int n) {
    int first = total(x, n, 3);
    int second = total(x + first, n, 5);
    return clamp(first, (struct pair){second, n});
}
