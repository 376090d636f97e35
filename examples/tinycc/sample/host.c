#include <stdio.h>

long squares(long n, long bias);

int main(void) {
    printf("result=%ld\n", squares(4, 100));
    return 0;
}
