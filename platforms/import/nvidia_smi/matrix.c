/* A terminal drops a tab at its right edge, and a web page may wrap the lines or run them together.
 * So the text is read as one stream of cells, each known by how it starts. */
#include "platforms/import/nvidia_smi/matrix.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/files/paste.h"

enum { MOST_LINKS_IN_CELL = 36 };

typedef struct {
    const char *start, *at;
} Stream;

static const char *past_gap(const char *text) {
    return text + strspn(text, " \t\n|");
}

static int line_of(const Stream *stream) {
    int line = 1;
    for (const char *c = stream->start; c < stream->at; c++)
        line += *c == '\n';
    return line;
}

static bool starts(const char *text, const char *word) {
    return strncasecmp(text, word, strlen(word)) == 0;
}

/* What follows "GPU3"; NULL when the text starts otherwise. */
static const char *past_gpu(const char *text, int gpu) {
    char *end;
    bool is_gpu = starts(text, "GPU") && isdigit((unsigned char)text[3]);
    return is_gpu && strtol(text + 3, &end, 10) == gpu ? past_gap(end) : NULL;
}

static bool ends_devices(const char *text) {
    return !*text || starts(text, "CPU") || starts(text, "NUMA") || starts(text, "GPU");
}

/* NIC0, or in old releases the driver's name for it. */
static bool starts_nic(const char *text) {
    return starts(text, "NIC") || starts(text, "mlx");
}

static bool find_header(Stream *stream) {
    for (const char *at = stream->at; (at = strcasestr(at, "GPU0")); at++) {
        const char *next = past_gpu(at, 0);
        stream->at = at;
        if (next && (past_gpu(next, 1) || starts_nic(next) || starts(next, "CPU")))
            return true;
    }
    return false;
}

static void read_header(Stream *stream, Matrix *matrix) {
    for (const char *next;
         matrix->gpus <= MAX_NODE_GPUS && (next = past_gpu(stream->at, matrix->gpus));
         matrix->gpus++)
        stream->at = next;
    while (!ends_devices(stream->at) && matrix->nics <= MAX_NODE_NICS) {
        matrix->nics += isalpha((unsigned char)*stream->at) != 0; /* not a Markdown rule */
        const char *c = stream->at + 1;
        while (past_gap(c) == c && !ends_devices(c) && !starts_nic(c))
            c++;
        stream->at = past_gap(c);
    }
}

/* In "NV40-31", four links are followed by the CPUs 0 to 31. */
static int take_links(Stream *stream) {
    const char *digits = stream->at + strlen("NV");
    int links = digits[0] - '0', both = 10 * links + digits[1] - '0';
    bool has_two =
        isdigit((unsigned char)digits[1]) && both <= MOST_LINKS_IN_CELL && digits[2] != '-';
    stream->at = past_gap(digits + 1 + has_two);
    return has_two ? both : links;
}

static bool take_cell(Stream *stream, bool is_own, int *links, PciePath *path) {
    static const struct {
        const char *name;
        PciePath reach;
    } paths[] = {{"PIX", PATH_SWITCH}, {"PXB", PATH_SWITCH},  {"PHB", PATH_CPU},
                 {"NODE", PATH_CPU},   {"SYS", PATH_SOCKETS}, {"SOC", PATH_SOCKETS},
                 {"C2C", PATH_CPU},    {"X", PATH_UNTOLD}};
    if (!is_own && starts(stream->at, "NV") && isdigit((unsigned char)stream->at[2])) {
        *links = take_links(stream);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (starts(stream->at, paths[i].name) && is_own == (paths[i].reach == PATH_UNTOLD)) {
            *path = paths[i].reach;
            stream->at = past_gap(stream->at + strlen(paths[i].name));
            return true;
        }
    return false;
}

static bool refuse_part(const Import *import, Error *err) {
    return BAD_INPUT(err, import->path, NULL,
                     "has no header from GPU0 on with a row for each GPU; save the whole output "
                     "of `nvidia-smi topo -m`");
}

static bool read_row(const Import *import, Stream *stream, int gpu, Matrix *matrix, Error *err) {
    const char *label = stream->at;
    while ((label = strcasestr(label, "GPU")) && !isdigit((unsigned char)label[3]))
        label++;
    const char *cells = label ? past_gpu(label, gpu) : NULL;
    if (!cells)
        return refuse_part(import, err);
    stream->at = cells;
    for (int column = 0; column < matrix->gpus + matrix->nics; column++) {
        bool is_gpu = column < matrix->gpus;
        int pair = gpu * matrix->gpus + column, unused;
        if (!take_cell(stream, column == gpu, is_gpu ? &matrix->nvlinks[pair] : &unused,
                       is_gpu ? &matrix->paths[pair]
                              : &matrix->nic_paths[gpu * matrix->nics + column - matrix->gpus]))
            return BAD_LINE(err, import, line_of(stream),
                            "entry %d of the %d of GPU%d, \"%.20s\", is out of place; each is NV "
                            "and a count, PIX, PXB, PHB, NODE or SYS, and X for the GPU itself",
                            column + 1, matrix->gpus + matrix->nics, gpu,
                            arena_text(import->arena, stream->at, strcspn(stream->at, " \t\n")));
    }
    Stream beyond = *stream;
    return !take_cell(&beyond, false, &(int){0}, &(PciePath){0}) ||
           BAD_LINE(err, import, line_of(stream),
                    "GPU%d has more entries than the header's %d; save the whole output of "
                    "`nvidia-smi topo -m`",
                    gpu, matrix->gpus + matrix->nics);
}

bool matrix_read(const Import *import, char *text, Matrix *out, Error *err) {
    paste_strip_colours(text); /* the header comes underlined */
    Stream stream = {text, text};
    *out = (Matrix){0};
    if (!find_header(&stream))
        return refuse_part(import, err);
    int line = line_of(&stream);
    read_header(&stream, out);
    if (out->gpus > MAX_NODE_GPUS || out->nics > MAX_NODE_NICS)
        return BAD_LINE(err, import, line, "is past a node's limits of %d GPUs and %d NICs",
                        MAX_NODE_GPUS, MAX_NODE_NICS);
    out->nvlinks = ARENA_ARRAY(import->arena, int, out->gpus * out->gpus);
    out->paths = ARENA_ARRAY(import->arena, PciePath, out->gpus * out->gpus);
    out->nic_paths = ARENA_ARRAY(import->arena, PciePath, out->gpus * out->nics);
    for (int gpu = 0; gpu < out->gpus; gpu++)
        if (!read_row(import, &stream, gpu, out, err))
            return false;
    return true;
}
