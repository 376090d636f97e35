// A host program with templates, overloads and inlined calls, for tests of debug files and names.
namespace shapes {
extern volatile int sink;
struct Box {
  int width, height;
  int area() const { return width * height; }
};
template <typename T> inline void put(T value) { sink = value; }
namespace {
__attribute__((noinline)) int twice(int n) {
  put(n);
  return 2 * sink;
}
} // namespace
#ifndef SECOND
volatile int sink;
__attribute__((noinline)) int grow(Box box) {
  for (int i = 0; i < sink; i++)
    put(box.area() + i);
  return twice(box.width);
}
#else
int grow(Box box);
__attribute__((noinline)) int grow(int width, int height) {
  int edge = width + sink;
  put(Box{edge, height}.area());
  return twice(edge) + grow(Box{sink, height});
}
#endif
} // namespace shapes
#ifdef SECOND
int main(int count, char **) { return shapes::grow(count, 3) + 1; }
#endif
