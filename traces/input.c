#include "traces/input.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { BUFFER_BYTES = 1 << 16 };

bool input_open(const char *path, Input *out, Error *err) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return BAD_INPUT(err, path, NULL, "not a regular file; save the trace as one");
    *out = (Input){.path = path, .file = gzopen(path, "rb")};
    if (!out->file)
        return BAD_INPUT(err, path, NULL, "cannot be read: %s; check the path", strerror(errno));
    gzbuffer(out->file, BUFFER_BYTES);
    return true;
}

void input_close(Input *input) {
    gzclose(input->file);
}

bool input_read(Input *input, void *buffer, size_t size, size_t *count, Error *err) {
    *count = gzfread(buffer, 1, size, input->file);
    input->offset += *count;
    if (*count == size)
        return true;
    int code = Z_OK;
    gzerror(input->file, &code);
    if (code == Z_OK)
        return true;
    const char *fault = code == Z_BUF_ERROR ? "the gzip stream is truncated"
                        : code == Z_ERRNO   ? strerror(errno)
                                            : "the gzip stream is damaged";
    return BAD_INPUT(err, input->path, NULL, "byte %zu: %s; copy or record the trace again",
                     input->offset, fault);
}
