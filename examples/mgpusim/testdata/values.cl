#define GLOBAL global
#define FUNCTION __attribute__((noinline))
#define KERNEL kernel
#define OUT global
#include "values.h"
