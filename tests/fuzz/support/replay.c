/* Stands in for libFuzzer in ordinary builds: gives a harness each file under the named folders,
 * whole and cut short. Keep an input that fails in tests/fixtures/. */
#include <ftw.h>
#include <stdio.h>

#include "tests/fuzz/support/harness.h"

static int replay(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)walk;
    if (kind != FTW_F)
        return 0;
    uint8_t data[1 << 16];
    FILE *file = fopen(path, "rb");
    if (!file)
        return 1;
    size_t size = fread(data, 1, sizeof data, file);
    fclose(file);
    fprintf(stderr, "%s\n", path);
    LLVMFuzzerTestOneInput(data, size);
    LLVMFuzzerTestOneInput(data, size / 2);
    return 0;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (nftw(argv[i], replay, 16, FTW_PHYS) != 0)
            return 1;
    return argc > 1 ? 0 : 1;
}
