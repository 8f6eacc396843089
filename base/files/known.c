#include "base/files/known.h"

#include <string.h>
#include <zlib.h>

#include "base/files/use.h"

enum { HEAD_BYTES = 1 << 18, BINARY_HEAD_BYTES = 1 << 12, TELLING_MAGIC_BYTES = 5 };

typedef struct {
    const char *name;
    const char *bytes; /* without a byte-order mark, and with a NUL after them */
    size_t length;
    bool is_binary, is_json;
    TextList keys; /* at the top of the first JSON object */
} Head;

static const char *string_end(const char *opening) {
    const char *c = opening + 1;
    while (*c && *c != '"')
        c += *c == '\\' && c[1] ? 2 : 1;
    return c;
}

/* The text may be cut short, or be invalid further on. */
static TextList top_keys(Arena *arena, const char *object) {
    TextList keys = {0};
    int depth = 1;
    for (const char *c = object + 1; depth > 0 && *(c += strcspn(c, "\"{}[]"));) {
        if (*c != '"') {
            depth += *c == '{' || *c == '[' ? 1 : -1;
            c++;
            continue;
        }
        const char *end = string_end(c), *after = end + (*end != '\0');
        if (depth == 1 && after[strspn(after, " \t\r\n")] == ':')
            *LIST_PUSH(arena, &keys) = arena_text(arena, c + 1, (size_t)(end - c - 1));
        c = after;
    }
    return keys;
}

static Head head_of(Arena *arena, const char *name, const char *bytes, size_t length) {
    bool is_wide = length >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
    size_t start = is_wide ? 2 : length >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3) ? 3 : 0;
    char *kept = arena_alloc(arena, length + 1, 1);
    Head head = {.name = name, .bytes = kept};
    for (size_t i = start; i < length; i++) {
        if (is_wide && !bytes[i])
            continue;
        kept[head.length++] = bytes[i];
        head.is_binary |= (unsigned char)bytes[i] < '\a';
    }
    const char *first = kept + strspn(kept, " \t\r\n");
    if (*first == '[')
        first += 1 + strspn(first + 1, " \t\r\n");
    head.is_json = *first == '{' && first[1] != '\\' && strlen(kept) == head.length;
    if (head.is_json)
        head.keys = top_keys(arena, first);
    return head;
}

static bool has_key(const Head *head, const char *key) {
    for (size_t i = 0; i < head->keys.count; i++)
        if (names_match(head->keys.items[i], key))
            return true;
    return false;
}

static bool has_suffix(const Head *head, const char *suffix) {
    size_t length = strlen(head->name) - (text_ends_with(head->name, ".gz") ? 3 : 0);
    return length >= strlen(suffix) &&
           strncasecmp(head->name + length - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static bool has_any(const Head *head, const char *words, bool (*has)(const Head *, const char *)) {
    while (words && *words) {
        char word[64] = {0};
        size_t length = strcspn(words, " ");
        if (has(head, memcpy(word, words, length)))
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

static bool has_mark(const Head *head, const char *mark) {
    return memmem(head->bytes, head->length, mark, strlen(mark)) != NULL;
}

/* A few letters could as well be the start of a title. */
static bool has_magic(const Head *head, const KnownFormat *format) {
    return format->magic.bytes && head->length >= format->magic.offset + format->magic.length &&
           (head->is_binary || format->magic.length >= TELLING_MAGIC_BYTES) &&
           memcmp(head->bytes + format->magic.offset, format->magic.bytes, format->magic.length) ==
               0;
}

static bool fits_content(const Head *head, const KnownFormat *format) {
    bool is_text = !head->is_json && !head->is_binary;
    if (format->has_signs)
        return is_text && format->has_signs(head->bytes);
    bool fits = format->magic.bytes ? has_magic(head, format)
                : format->keys      ? has_any(head, format->keys, has_key)
                                    : format->marks[0] && is_text;
    for (size_t i = 0; fits && i < COUNT_OF(format->marks) && format->marks[i]; i++)
        fits = has_mark(head, format->marks[i]);
    return fits && !(format->unless && has_mark(head, format->unless));
}

static bool fits_name(const Head *head, const KnownFormat *format) {
    return !head->is_json && has_any(head, format->suffixes, has_suffix);
}

static const KnownFormat *find_format(const Head *head, unsigned wanted) {
    const KnownFormat *first = NULL;
    for (const KnownFormat *format = known_formats; format->what; format++) {
        if ((first && format->is_generic) ||
            !(fits_name(head, format) || fits_content(head, format)))
            continue;
        bool is_by_marks = !format->magic.bytes && !format->keys && !format->suffixes;
        if ((format->uses & wanted) || (!first && !format->uses && !is_by_marks))
            return format;
        first = first ? first : format;
    }
    /* Beside a base, a key of another kind is more likely a slip than the sign of that kind. */
    unsigned with_base = FOR_WORKLOAD | FOR_MODEL | FOR_SOFTWARE | FOR_PLATFORM | FOR_DEVICE;
    return (wanted & with_base) && has_key(head, "base") ? NULL : first;
}

const KnownFormat *known_format(const char *name, const char *bytes, size_t length,
                                unsigned wanted) {
    Arena *scratch = arena_new();
    Head head = head_of(scratch, name, bytes, length < HEAD_BYTES ? length : HEAD_BYTES);
    const KnownFormat *format = find_format(&head, wanted);
    arena_free(scratch);
    return format;
}

const KnownFormat *known_binary_format(const char *name, const char *bytes, size_t length) {
    Arena *scratch = arena_new();
    Head head =
        head_of(scratch, name, bytes, length < BINARY_HEAD_BYTES ? length : BINARY_HEAD_BYTES);
    const KnownFormat *format = known_formats;
    while (format->what && !(format->magic.bytes && fits_content(&head, format)) &&
           !(head.is_binary && !format->is_generic && fits_name(&head, format)))
        format++;
    arena_free(scratch);
    return format->what ? format : NULL;
}

const KnownFormat *known_format_of_file(const char *path, unsigned wanted) {
    int descriptor;
    if (!input_file_open(path, &descriptor, &(Error){0}))
        return NULL;
    Arena *scratch = arena_new();
    char *bytes = arena_alloc(scratch, HEAD_BYTES, 1);
    gzFile stream = gzdopen(descriptor, "rb");
    size_t length = gzfread(bytes, 1, HEAD_BYTES, stream);
    gzclose(stream);
    const KnownFormat *format = known_format(path, bytes, length, wanted);
    arena_free(scratch);
    return format;
}

/* In the order of FileUse. */
static const struct {
    const char *what, *remedy;
} uses[] = {
    {"a workload", "give a JSON object, a trace, or a job's settings that `prerun import` reads"},
    {"a model", "give a JSON object, or a Hugging Face config.json"},
    {"a software profile", "give a JSON object"},
    {"a platform", "give a JSON object, or the topology of Slurm, InfiniBand or nvidia-smi"},
    {"a device", "give a JSON object"},
    {"a scenario", "give a JSON object"},
    {"a calibration", "give the file that `prerun calibrate` wrote"},
    {"measurements", "give a table such as gpus,step_time_s, or a job's or a benchmark's output"},
    {"an nccl-tests log", "give what the test prints"},
    {"a trace of requests", "give CSV or JSON lines, with the lengths of each request"},
    {"a trace", "record with Nsight Systems and export to SQLite, or with torch.profiler.profile"},
    {"a shard", "give what a sweep printed with --shard I/N"},
};

static const char *with_path(Arena *arena, const char *remedy, const char *path) {
    const char *place = strstr(remedy, "FILE");
    if (!place)
        return remedy;
    Text text = {.arena = arena};
    text_add_bytes(&text, remedy, (size_t)(place - remedy));
    text_add_shell_word(&text, path);
    text_add(&text, place + strlen("FILE"));
    return text_chars(&text);
}

bool refuse_format(const KnownFormat *format, const char *path, FileUse wanted, Error *err) {
    int use = wanted ? __builtin_ctz(wanted) : -1;
    const char *remedy = format->remedy ? format->remedy
                         : use >= 0     ? uses[use].remedy
                                        : "give a text file, such as JSON or CSV";
    Arena *scratch = arena_new();
    const char *fault = !format->uses || use < 0 ? "which prerun does not read"
                        : format->uses & wanted  ? "which prerun does not read in this place"
                                                 : arena_printf(scratch, "not %s", uses[use].what);
    error_write(err, STATUS_BAD_INPUT, path, NULL, "is %s, %s%s; %s", format->what, fault,
                format->uses && use < 0 ? " in this place" : "", with_path(scratch, remedy, path));
    arena_free(scratch);
    return false;
}

bool file_suits(const char *path, FileUse wanted, Error *err) {
    const KnownFormat *format = known_format_of_file(path, wanted);
    return !format || (format->uses & wanted) || refuse_format(format, path, wanted, err);
}

bool file_suits_as_json(const char *path, FileUse wanted, Error *err) {
    const KnownFormat *format = known_format_of_file(path, wanted);
    return !format || (format->keys && (!wanted || (format->uses & wanted))) ||
           refuse_format(format, path, wanted, err);
}
