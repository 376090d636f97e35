// Functions whose names demanglers spell in different ways. Each has another name.
#include <cuda_fp16.h>
namespace at { namespace native {
enum class Mode { fast, exact };
template <typename T, int N> struct Array { T data[N]; };
template <typename T> struct Traits { using type = T; };
template <int N, typename F> __global__ void each(int n, F f) { f(n); }
template <Mode M, unsigned long S, typename T> __global__ void reduce(Array<T *, 2> a, const T &) {}
template <typename T> __global__ void dependent(typename Traits<T>::type *p) {}
template <typename... A> __global__ void packed(A... a) {}
namespace { template <typename T> __global__ void fill(T *__restrict__ to, T value) { *to = value; } }
template <typename T> void apply(T *out, const Array<T, 3> &) {
  each<4><<<1, 1>>>(1, [=] __device__(int i) { out[i] = 1; });
  each<4><<<1, 1>>>(1, [=] __device__(int i) { out[i] = 2; });
}
struct Functor {
  __device__ __noinline__ int operator()(int i) const { return i * n; }
  __device__ __noinline__ bool operator<(const Functor &o) const { return n < o.n; }
  template <typename T> __device__ __noinline__ T operator<<(T by) { return n << by; }
  int n;
};
}}
using namespace at::native;
__global__ void column(const unsigned *in, float *out) {}
__global__ void column(unsigned *in, float *out) {}
__global__ void column(const volatile long long *const *, unsigned char, __half2) {}
__global__ void nothing() {}
__global__ void callback(int (*f)(const char *), float (*rows)[4], Functor a, int *out) { *out = a(1) + (a < a) + (a << 2); }
template <int N, bool B, typename T> __global__ void tile(const T *in, T *out) {}
template <int N, bool B, typename T> __global__ void tile(T value) {}
namespace { __global__ void hidden(int *p) {} }
int main() {
  tile<128, true, float><<<1, 1>>>(0, 0);
  tile<128, false, float><<<1, 1>>>(0, 0);
  tile<128, true, float><<<1, 1>>>(1.0f);
  tile<-1, true, const char *><<<1, 1>>>(0, 0);
  hidden<<<1, 1>>>(0);
  reduce<Mode::exact, 4096><<<1, 1>>>(Array<double *, 2>{}, 1.0);
  reduce<Mode::fast, 4096><<<1, 1>>>(Array<double *, 2>{}, 1.0);
  dependent<short><<<1, 1>>>(0);
  packed<<<1, 1>>>(1, 2.0f, 'c');
  packed<<<1, 1>>>(1);
  fill<unsigned long><<<1, 1>>>(0, 0);
  apply((float *)0, {});
  apply((int *)0, {});
  int *out = 0;
  each<2><<<1, 1>>>(1, [=] __device__(int i) { out[i] = 3; });
}
