/* truncate(2) by path, which Landlock misses below ABI 3. truncate(1) opens the file first. */

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc == 2 && truncate(argv[1], 0) == 0)
        return 0;
    perror("truncate");
    return 1;
}
