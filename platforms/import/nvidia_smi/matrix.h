/* The matrix of `nvidia-smi topo -m`, as it is printed or as a paste leaves it. */
#pragma once

#include "platforms/import/import.h"

/* The farthest that a path over PCIe goes. */
typedef enum { PATH_UNTOLD, PATH_SWITCH, PATH_CPU, PATH_SOCKETS } PciePath;

typedef struct {
    int gpus, nics;
    int *nvlinks;        /* by pair of GPUs */
    PciePath *paths;     /* by pair of GPUs */
    PciePath *nic_paths; /* by GPU, and then by NIC */
} Matrix;

/* Changes the text. */
bool matrix_read(const Import *import, char *text, Matrix *out, Error *err);
