#include "base/files/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <uniconv.h>
#include <zlib.h>

#include "base/files/known.h"
#include "base/files/use.h"
#include "base/text.h"
#include "base/units.h"

typedef struct {
    char *chars;
    size_t length;
} Bytes;

static bool too_large(Arena *arena, const char *path, size_t max_bytes, Error *err) {
    return BAD_INPUT(
        err, path, NULL, "is larger than the limit of %s for this kind of file; give a smaller one",
        max_bytes % (1 << 20) == 0 ? arena_printf(arena, "%zu MiB", max_bytes >> 20)
                                   : quantity_text(arena, QUANTITY_BYTES, (double)max_bytes));
}

static bool read_stream(Arena *arena, gzFile stream, const char *path, size_t size_hint,
                        size_t max_bytes, Bytes *out, Error *err) {
    enum { LARGEST_READ = 16 << 20 };
    size_t capacity = size_hint + 4096;
    *out = (Bytes){.chars = arena_alloc(arena, capacity, 1)};
    for (int got = 1; got > 0;) {
        if (out->length + 1 == capacity)
            out->chars = arena_grow(arena, out->chars, &capacity, 1);
        size_t room = capacity - out->length - 1;
        got = gzread(stream, out->chars + out->length, room < LARGEST_READ ? room : LARGEST_READ);
        out->length += got > 0 ? (size_t)got : 0;
        if (out->length > max_bytes)
            return too_large(arena, path, max_bytes, err);
    }
    int code = Z_OK;
    gzerror(stream, &code);
    if (code == Z_ERRNO)
        return BAD_INPUT(err, path, NULL, "cannot be read: %s", strerror(errno));
    if (code != Z_OK)
        return BAD_INPUT(err, path, NULL, "its gzip data is cut short or damaged; copy it again");
    return true;
}

static bool read_bytes(Arena *arena, const char *path, size_t max_bytes, Bytes *out, Error *err) {
    int descriptor;
    struct stat status;
    if (!input_file_open(path, &descriptor, err))
        return false;
    size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    gzFile stream = gzdopen(descriptor, "rb");
    gzbuffer(stream, 1 << 17);
    bool ok = size > max_bytes ? too_large(arena, path, max_bytes, err)
                               : read_stream(arena, stream, path, size, max_bytes, out, err);
    gzclose(stream);
    return ok;
}

static bool starts_with(Bytes bytes, const char *mark, size_t length) {
    return bytes.length >= length && memcmp(bytes.chars, mark, length) == 0;
}

/* NULL when the bytes are not text. libunistring takes as Latin-1 what is not UTF-8. */
static char *decode(Arena *arena, Bytes bytes) {
    bool is_marked = starts_with(bytes, "\xff\xfe", 2) || starts_with(bytes, "\xfe\xff", 2);
    size_t length = 0;
    uint8_t *decoded =
        u8_conv_from_encoding(is_marked ? "UTF-16" : "autodetect_utf8", iconveh_error, bytes.chars,
                              bytes.length, NULL, NULL, &length);
    char *text = decoded ? arena_text(arena, (const char *)decoded, length) : NULL;
    free(decoded);
    return text && strlen(text) == length ? text : NULL;
}

/* Line ends become \n, and no-break spaces, as a web page leaves them, plain ones. */
static void unify_spacing(char *text) {
    char *to = strpbrk(text, "\r\xc2");
    if (!to)
        return;
    for (const char *from = to; *from; from++) {
        if (from[0] == '\xc2' && from[1] == '\xa0') {
            *to++ = ' ';
            from++;
        } else if (*from != '\r') {
            *to++ = *from;
        } else if (from[1] != '\n') {
            *to++ = '\n';
        }
    }
    *to = '\0';
}

bool file_read_text(Arena *arena, const char *path, size_t max_bytes, char **out, Error *err) {
    Arena *scratch = arena_new();
    Bytes bytes = {0};
    bool is_read = read_bytes(scratch, path, max_bytes, &bytes, err);
    const KnownFormat *binary =
        is_read ? known_binary_format(path, bytes.chars, bytes.length) : NULL;
    char *text = is_read && !binary ? decode(arena, bytes) : NULL;
    arena_free(scratch);
    if (binary)
        return refuse_format(binary, path, 0, err);
    if (!text)
        return is_read &&
               BAD_INPUT(err, path, NULL, "holds binary data; give a text file, saved as UTF-8");
    if (text_ends_with(text, "\x1a")) /* DOS's end-of-file mark */
        text[strlen(text) - 1] = '\0';
    while (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    unify_spacing(text);
    *out = text;
    return true;
}

char *next_line(char **rest) {
    char *line = *rest;
    if (!line || !*line)
        return NULL;
    char *end = strchrnul(line, '\n');
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return line;
}
