//go:build ignore

struct range { int lo, hi; };

static inline int clamp(int v, struct range r) {
    if (v < r.lo)
        return r.lo;
    return v > r.hi ? r.hi : v;
}

long saxpy(const int *x, int *y, int a, int n) {
    struct range r = { a - n, n + a };
    long total = 0;
    for (int i = 0; i < n; i++) {
        int t = a * x[i] + y[i];
        y[i] = clamp(t, r);
        total += t;
    }
    return total;
}
