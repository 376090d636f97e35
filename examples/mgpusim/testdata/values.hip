#define GLOBAL __attribute__((device))
#define FUNCTION __attribute__((device, noinline))
#define KERNEL extern "C" __attribute__((global))
#define OUT
#include "values.h"
