/* Platforms from other tools' files. A format is one file here and a row in import.c: it states the
 * platform keys that its file tells, and wires what generators otherwise would. */
#pragma once

#include "platforms/wiring.h"

typedef enum {
    IMPORT_NODE,    /* the inside of a node */
    IMPORT_NETWORK, /* from the NICs up */
    IMPORT_WHOLE,
} ImportScope;

typedef struct {
    const char *name;
    bool (*recognise)(const char *text);
    /* May change the text. */
    bool (*read)(Arena *arena, char *text, Import *import, Error *err);
    bool takes_oversubscription;
} Importer;

struct Import {
    const Importer *importer;
    const char *path;
    ImportScope scope;
    cJSON *facts;    /* platform keys that the file decides */
    cJSON *defaults; /* and those that the user may change */
    TextList warnings;

    TextList node_names; /* empty to number them */
    /* The usual NIC's rate; 0 when the file has none. A platform that gives another scales every
     * rate of the network by their ratio. */
    double nic_bytes_per_s;
    int block_nodes; /* nodes that would share a wide NVLink domain; 0 when unknown */
    void (*wire)(Wiring *wiring, const Import *import); /* NULL for IMPORT_NODE */
    const void *data;
    const struct SimgridFile *foreign; /* set when routes are SimGrid's own */

    int gpu_nvlinks;         /* of the GPU that has most */
    const int *pair_nvlinks; /* by pair of GPUs; NULL unless only some are bridged */
};

extern const Importer simgrid_importer, ibnetdiscover_importer, slurm_importer, simai_importer,
    astra_importer, nvidia_smi_importer;

/* Whether the file is of a kind to import, rather than a platform's JSON. */
bool import_wanted(Arena *arena, const char *path);

/* Reads the files that a platform names under "import" and "node_import", and gives the platform
 * with their keys merged in. */
bool import_files(Arena *arena, Source *source, Platform *platform, Error *err);

/* For importers. */
#define BAD_LINE(err, arena, import, line, ...)                                                    \
    BAD_INPUT(err, (import)->path, arena_printf(arena, "line %d", line), __VA_ARGS__)
void import_warn(Arena *arena, Import *import, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void import_set_rate(Arena *arena, cJSON *keys, const char *key, double bytes_per_s);
/* Splits a line at spaces and tabs, in place. */
TextList split_words(Arena *arena, char *line);
/* The whole word as a number from 0 to max; else -1. */
int whole_number(const char *word, int max);
/* The median rate of a tier's cables, of those that have one; 0 when none has. */
double usual_bytes_per_s(const Cable *cables, size_t count, Tier tier);
/* What every rate in the imported network is multiplied by. */
double import_rate_scale(const Platform *platform);
/* One NVLink, in one direction. */
double nvlink_bytes_per_s(const Device *device);
