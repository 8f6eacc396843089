#include "base/files/use.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files/path.h"
#include "base/map.h"
#include "base/random.h"

enum { MAX_PIPED_BYTES = 256000000, CHUNK_BYTES = 1 << 16 };

/* A file's identity. One that does not exist yet has that of its folder, mixed with its name. */
typedef uint64_t Place;

typedef struct {
    const char *path;
    Place place;
    int held; /* a pipe's content, or -1 */
    uint64_t digest;
} InputFile;

typedef struct {
    const char *option, *path;
    Place place;
} Claim;

static struct {
    Arena *arena;
    Map inputs; /* by place and path */
    LIST(InputFile *) opened;
    LIST(Claim) claims;
    Error clash;
    const char *reach; /* the folder that inputs are confined to, with its slash; or NULL */
} use;

static Arena *lasting(void) {
    return use.arena ? use.arena : (use.arena = arena_new());
}

static Place identity(const struct stat *status) {
    return random_mix(status->st_dev, status->st_ino);
}

static const char *folder_of(const char *path) {
    const char *target = path_target(lasting(), path);
    size_t length = (size_t)(path_name(target) - target);
    return length > 0 ? arena_text(lasting(), target, length) : ".";
}

static Place place_of(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0)
        return identity(&status);
    const char *folder = folder_of(path);
    return random_mix_text(strcmp(folder, path) == 0 ? 0 : place_of(folder),
                           path_name(path_target(lasting(), path)));
}

static bool keeps_off(const Claim *claim, const InputFile *input, Error *err) {
    if (claim->place != input->place)
        return true;
    error_write(&use.clash, STATUS_BAD_INPUT, claim->path, claim->option,
                "would replace %s, which this command reads; name another output", input->path);
    *err = use.clash;
    return false;
}

static bool hold_pipe(InputFile *input, Error *err) {
    char chunk[CHUNK_BYTES];
    int pipe = open(input->path, O_RDONLY | O_CLOEXEC);
    int held = memfd_create("input", MFD_CLOEXEC);
    size_t length = 0;
    ssize_t got = -1;
    while (pipe >= 0 && length <= MAX_PIPED_BYTES && (got = read(pipe, chunk, sizeof chunk)) > 0 &&
           write(held, chunk, (size_t)got) == got)
        length += (size_t)got;
    int cause = errno;
    close(pipe);
    input->held = held;
    return got == 0 || length > MAX_PIPED_BYTES ||
           BAD_INPUT(err, input->path, NULL, "cannot be read: %s", strerror(cause));
}

static int open_from_start(const InputFile *input) {
    const char *path =
        input->held < 0 ? input->path : arena_printf(lasting(), "/proc/self/fd/%d", input->held);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void inputs_confine(void) {
    use.reach = path_absolute(lasting(), "");
}

/* By its spelling alone, so that nothing is learnt of what lies outside. */
bool input_is_in_reach(const char *path) {
    if (!use.reach)
        return true;
    for (const char *part = path; *part; part += strcspn(part, "/"), part += *part == '/')
        if (strcspn(part, "/") == 2 && text_starts_with(part, ".."))
            return false;
    return path[0] != '/' || (use.reach[0] == '/' && text_starts_with(path, use.reach));
}

bool input_file_open(const char *path, int *descriptor, Error *err) {
    struct stat status;
    if (!*path)
        return BAD_INPUT(err, NULL, NULL, "a file's name is empty; give its path");
    if (!input_is_in_reach(path))
        return BAD_INPUT(err, path, NULL, "is not read, since the form reads only dropped files");
    if (stat(path, &status) != 0)
        return BAD_INPUT(err, path, NULL, "cannot be opened: %s; check the path", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return BAD_INPUT(err, path, NULL, "is a folder; name a file");
    uint64_t key = random_mix_text(identity(&status), path);
    InputFile *input = map_get(&use.inputs, key);
    if (!input) {
        input = ARENA_NEW(lasting(), InputFile);
        *input = (InputFile){
            .path = arena_printf(lasting(), "%s", path), .place = identity(&status), .held = -1};
        if (!S_ISREG(status.st_mode) && !hold_pipe(input, err))
            return false;
        map_put(&use.inputs, lasting(), key, input);
    }
    if (input->held >= 0 && lseek(input->held, 0, SEEK_END) > MAX_PIPED_BYTES)
        return BAD_INPUT(err, path, NULL,
                         "is larger than the limit of 256 MB for a pipe; save it as a file");
    *LIST_PUSH(lasting(), &use.opened) = input;
    for (size_t i = 0; i < use.claims.count; i++)
        if (!keeps_off(&use.claims.items[i], input, err))
            return false;
    *descriptor = open_from_start(input);
    return *descriptor >= 0 || BAD_INPUT(err, path, NULL, "cannot be opened: %s", strerror(errno));
}

size_t inputs_opened(void) {
    return use.opened.count;
}

void inputs_count_again(size_t since, size_t until) {
    for (size_t i = since; i < until; i++) {
        InputFile *input = use.opened.items[i];
        *LIST_PUSH(lasting(), &use.opened) = input;
    }
}

/* Dates and folders differ between machines, but a name may tell the rank of a trace. */
static uint64_t content_digest(const InputFile *input) {
    char chunk[CHUNK_BYTES];
    uint64_t digest = random_mix_text(0, input->held < 0 ? path_name(input->path) : "");
    int file = open_from_start(input);
    for (ssize_t got; (got = read(file, chunk, sizeof chunk)) > 0;)
        digest = random_mix_bytes(digest, chunk, (size_t)got);
    close(file);
    return digest;
}

uint64_t inputs_digest(size_t since) {
    uint64_t digest = 0;
    for (size_t i = since; i < use.opened.count; i++) {
        InputFile *input = use.opened.items[i];
        input->digest = input->digest ? input->digest : content_digest(input);
        digest = random_mix(digest, input->digest);
    }
    return digest;
}

TextList inputs_paths(Arena *arena) {
    TextList paths = {0};
    Map listed = {0};
    for (size_t i = 0; i < use.opened.count; i++) {
        InputFile *input = use.opened.items[i];
        if (!map_get(&listed, (uintptr_t)input))
            *LIST_PUSH(arena, &paths) = input->path;
        map_put(&listed, arena, (uintptr_t)input, input);
    }
    return paths;
}

static bool is_standard_output(Place place) {
    struct stat status;
    return fstat(STDOUT_FILENO, &status) == 0 && identity(&status) == place;
}

/* A descriptor's name may stand for a file, which several outputs can share but no input. */
bool output_claim(const char *option, const char *path, Error *err) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return true;
    Claim own = {option, arena_printf(lasting(), "%s", path), place_of(path)};
    const char *rival =
        is_standard_output(own.place) && !path_is_stream(path) ? "standard output" : NULL;
    for (size_t i = 0; i < use.claims.count; i++) {
        const Claim *other = &use.claims.items[i];
        bool is_repeat = strcmp(other->option, option) == 0 && strcmp(other->path, path) == 0;
        if (other->place == own.place && !is_repeat &&
            !(path_is_stream(path) && path_is_stream(other->path)))
            rival = other->option;
    }
    if (rival)
        return BAD_INPUT(err, path, option, "%s writes there too; name another output", rival);
    for (size_t i = 0; i < use.opened.count; i++)
        if (!keeps_off(&own, use.opened.items[i], err))
            return false;
    *LIST_PUSH(lasting(), &use.claims) = own;
    return true;
}

bool output_check_folder(const char *folder, TextList old_files, bool (*is_own)(const char *name),
                         Error *err) {
    Map old = {0};
    for (size_t i = 0; i < old_files.count; i++)
        map_put(&old, lasting(), place_of(old_files.items[i]), &old);
    for (size_t i = 0; i < use.opened.count; i++) {
        const InputFile *input = use.opened.items[i];
        if (map_get(&old, input->place))
            return keeps_off(&(Claim){NULL, folder, input->place}, input, err);
    }
    for (size_t i = 0; i < use.claims.count; i++) {
        const Claim *claim = &use.claims.items[i];
        if (is_own(path_name(path_target(lasting(), claim->path))) &&
            place_of(folder_of(claim->path)) == place_of(folder))
            return BAD_INPUT(err, claim->path, claim->option,
                             "is one of the files to write in %s; name another output", folder);
    }
    return true;
}

bool outputs_are_clear(Error *err) {
    if (use.clash.status != STATUS_OK)
        *err = use.clash;
    return use.clash.status == STATUS_OK;
}
