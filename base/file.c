#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "base/units.h"

/* Always has room for a NUL after its length. */
typedef struct {
    char *chars;
    size_t length;
} Bytes;

static bool too_large(Arena *arena, const char *path, size_t max_bytes, Error *err) {
    return BAD_INPUT(err, path, NULL,
                     "is larger than the limit of %s for this kind of file; give a smaller one",
                     quantity_text(arena, QUANTITY_BYTES, (double)max_bytes));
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
    struct stat status;
    if (stat(path, &status) != 0)
        return BAD_INPUT(err, path, NULL, "cannot be opened: %s; check the path", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return BAD_INPUT(err, path, NULL, "is a folder; name a file");
    if ((size_t)status.st_size > max_bytes)
        return too_large(arena, path, max_bytes, err);
    gzFile stream = gzopen(path, "rb");
    if (!stream)
        return BAD_INPUT(err, path, NULL, "cannot be opened: %s", strerror(errno));
    gzbuffer(stream, 1 << 17);
    bool ok = read_stream(arena, stream, path, (size_t)status.st_size, max_bytes, out, err);
    gzclose(stream);
    return ok;
}

static bool starts_with(Bytes bytes, const char *mark, size_t length) {
    return bytes.length >= length && memcmp(bytes.chars, mark, length) == 0;
}

static bool is_utf8(Bytes bytes) {
    for (size_t at = 0, length; at < bytes.length; at += length) {
        length = bytes.chars[at] & 0x80 ? character_bytes(bytes.chars + at) : 1;
        if (length == 0)
            return false;
    }
    return true;
}

/* NULL for UTF-8. */
static const char *encoding_of(Bytes bytes) {
    if (starts_with(bytes, "\xff\xfe\0\0", 4) || starts_with(bytes, "\0\0\xfe\xff", 4))
        return "UTF-32";
    if (starts_with(bytes, "\xff\xfe", 2) || starts_with(bytes, "\xfe\xff", 2))
        return "UTF-16";
    const char *c = bytes.chars;
    if (bytes.length >= 4 && c[0] && !c[1] && c[2] && !c[3])
        return "UTF-16LE";
    if (bytes.length >= 4 && !c[0] && c[1] && !c[2] && c[3])
        return "UTF-16BE";
    return is_utf8(bytes) ? NULL : "CP1252";
}

static bool convert(Arena *arena, const char *encoding, Bytes *bytes) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    size_t room = 3 * bytes->length;
    char *converted = arena_alloc(arena, room + 1, 1);
    char *end = converted;
    bool ok = iconv(converter, &bytes->chars, &bytes->length, &end, &room) != (size_t)-1;
    iconv_close(converter);
    *bytes = (Bytes){.chars = converted, .length = (size_t)(end - converted)};
    return ok;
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
    Bytes bytes;
    if (!*path)
        return BAD_INPUT(err, NULL, NULL, "a file's name is empty; give its path");
    if (!read_bytes(arena, path, max_bytes, &bytes, err))
        return false;
    if (starts_with(bytes, "PK\3\4", 4))
        return BAD_INPUT(err, path, NULL,
                         "is a zip archive or a workbook; unpack it, or save the sheet as CSV");
    const char *encoding = encoding_of(bytes);
    if ((encoding && !convert(arena, encoding, &bytes)) || memchr(bytes.chars, 0, bytes.length))
        return BAD_INPUT(err, path, NULL, "holds binary data; give a text file, saved as UTF-8");
    if (bytes.length > 0 && bytes.chars[bytes.length - 1] == '\x1a') /* DOS's end-of-file mark */
        bytes.length--;
    bytes.chars[bytes.length] = '\0';
    while (strncmp(bytes.chars, "\xef\xbb\xbf", 3) == 0)
        bytes.chars += 3;
    unify_spacing(bytes.chars);
    *out = bytes.chars;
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

/* Closes the descriptor. Returns 0, or the errno of the failure. */
static int write_and_close(int descriptor, const char *bytes, size_t length) {
    int failure = 0;
    while (length > 0 && failure == 0) {
        ssize_t written = write(descriptor, bytes, length);
        if (written >= 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (errno != EINTR) {
            failure = errno;
        }
    }
    return close(descriptor) != 0 && failure == 0 ? errno : failure;
}

static int write_beside_and_rename(const char *path, const char *bytes, size_t length) {
    char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%s.%ld.part", path, (long)getpid());
    int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return errno;
    int failure = write_and_close(descriptor, bytes, length);
    if (failure == 0 && rename(draft, path) != 0)
        failure = errno;
    if (failure != 0)
        unlink(draft);
    return failure;
}

/* Signals wait, so that Ctrl-C leaves no draft behind. A link is written through. */
static int replace_file(const char *path, const char *bytes, size_t length) {
    char target[PATH_MAX];
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int failure = write_beside_and_rename(realpath(path, target) ? target : path, bytes, length);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return failure;
}

bool file_write(const char *path, const void *bytes, size_t length, Error *err) {
    struct stat status;
    int failure;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) { /* a pipe or a device */
        int descriptor = open(path, O_WRONLY | O_CLOEXEC);
        failure = descriptor < 0 ? errno : write_and_close(descriptor, bytes, length);
    } else {
        failure = replace_file(path, bytes, length);
    }
    if (failure == 0)
        return true;
    if (failure == ENOENT || failure == ENOTDIR || failure == EISDIR || failure == EACCES ||
        failure == EROFS || failure == ENAMETOOLONG)
        return BAD_INPUT(err, path, NULL,
                         "cannot be written: %s; name a file in a folder that you can write to",
                         strerror(failure));
    return FAILED(err, "%s: cannot be written: %s", path, strerror(failure));
}

bool file_hold_pipe(Arena *arena, const char **path, Error *err) {
    enum { MAX_PIPED_BYTES = 256000000 };
    struct stat status;
    char *text;
    if (stat(*path, &status) != 0 || !S_ISFIFO(status.st_mode))
        return true;
    if (!file_read_text(arena, *path, MAX_PIPED_BYTES, &text, err))
        return false;
    int held = memfd_create("input", MFD_CLOEXEC);
    if (held < 0 || write_and_close(dup(held), text, strlen(text)) != 0)
        return FAILED(err, "%s: cannot be kept in memory: %s", *path, strerror(errno));
    *path = arena_printf(arena, "/dev/fd/%d", held);
    return true;
}

const char *path_beside(Arena *arena, const char *file, const char *path) {
    const char *slash = file ? strrchr(file, '/') : NULL;
    if (!slash || path[0] == '/')
        return path;
    return arena_printf(arena, "%.*s/%s", (int)(slash - file), file, path);
}

const char *path_absolute(Arena *arena, const char *path) {
    char folder[PATH_MAX];
    if (path[0] == '/' || !getcwd(folder, sizeof folder))
        return path;
    return arena_printf(arena, "%s/%s", folder, path);
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
