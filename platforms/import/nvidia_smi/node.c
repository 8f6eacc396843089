/* A node from `nvidia-smi topo -m`: which GPUs NVLink joins, the PCIe tree, and how many NICs serve
 * the GPUs. */
#include <string.h>

#include "base/sets.h"
#include "platforms/import/nvidia_smi/matrix.h"

enum { MOST_NVLINKS = 18, MOST_PORTS_OF_GPU = 2 };

static bool recognise(const char *text) {
    return strcasestr(text, "GPU0") != NULL;
}

static bool nvlink_joins_all(const Matrix *matrix) {
    bool reached[MAX_NODE_GPUS] = {true};
    int queue[MAX_NODE_GPUS] = {0}, count = 1;
    for (int next = 0; next < count; next++)
        for (int peer = 0; peer < matrix->gpus; peer++)
            if (matrix->nvlinks[queue[next] * matrix->gpus + peer] > 0 && !reached[peer]) {
                reached[peer] = true;
                queue[count++] = peer;
            }
    return count == matrix->gpus;
}

/* Behind an NVSwitch every pair shows all of a GPU's links, which then add up to more than any GPU
 * has. */
static ScaleUp classify(const Matrix *matrix, Import *import) {
    bool uniform = true;
    for (int gpu = 0; gpu < matrix->gpus; gpu++) {
        int total = 0;
        for (int peer = 0; peer < matrix->gpus; peer++) {
            total += matrix->nvlinks[gpu * matrix->gpus + peer];
            uniform &=
                peer == gpu || matrix->nvlinks[gpu * matrix->gpus + peer] == matrix->nvlinks[1];
        }
        import->nvlinks.per_gpu = total > import->nvlinks.per_gpu ? total : import->nvlinks.per_gpu;
    }
    if (import->nvlinks.per_gpu == 0)
        return SCALE_UP_PCIE;
    if (uniform && import->nvlinks.per_gpu > MOST_NVLINKS) {
        import->nvlinks.per_gpu = matrix->nvlinks[1];
        return SCALE_UP_NVSWITCH;
    }
    if (matrix->gpus == 2 || !nvlink_joins_all(matrix)) {
        import->nvlinks.by_pair = matrix->nvlinks;
        return SCALE_UP_BRIDGE;
    }
    if (!uniform)
        import_warn(
            import,
            "Not every pair of GPUs has the same NVLinks. NCCL's rings use them all, so each "
            "GPU's %d are spread evenly over its peers; a single pair's rate is approximate.",
            import->nvlinks.per_gpu);
    return SCALE_UP_MESH;
}

/* Virtual functions are listed like the ports that they share, and nothing but their number tells
 * them apart. */
static int real_nics(int listed, int gpus) {
    return listed > MOST_PORTS_OF_GPU * gpus ? gpus : listed;
}

/* Those behind the PCIe switch of some GPU, counted switch by switch. */
static int count_near_nics(const Matrix *matrix, Arena *arena, int *listed) {
    Sets near = sets_new(arena, matrix->gpus + matrix->nics);
    for (int pair = 0; pair < matrix->gpus * matrix->nics; pair++)
        if (matrix->nic_paths[pair] == PATH_SWITCH)
            sets_join(&near, pair / matrix->nics, matrix->gpus + pair % matrix->nics);
    int *gpus = ARENA_ARRAY(arena, int, matrix->gpus + matrix->nics);
    int *nics = ARENA_ARRAY(arena, int, matrix->gpus + matrix->nics), real = 0;
    for (int device = 0; device < matrix->gpus + matrix->nics; device++)
        (device < matrix->gpus ? gpus : nics)[sets_lowest(&near, device)]++;
    for (int first = 0; first < matrix->gpus; first++) {
        *listed += nics[first];
        real += real_nics(nics[first], gpus[first]);
    }
    return real;
}

/* NCCL takes the NICs nearest to the GPUs; the others usually serve storage. */
static int count_nics(const Matrix *matrix, Import *import) {
    int near = 0, real = count_near_nics(matrix, import->arena, &near);
    int listed = near > 0 ? near : matrix->nics;
    real = near > 0 ? real : real_nics(listed, matrix->gpus < 4 ? 4 : matrix->gpus);
    int spare = near == 0 && real > matrix->gpus ? real % matrix->gpus : 0;
    real -= spare;
    cJSON_AddNumberToObject(import->defaults, "nics_per_node", real);
    if (spare > 0)
        import_warn(
            import,
            "Of its %d NICs, %d are used (platform.nics_per_node). Those left once each GPU "
            "has as many are taken to serve storage or management.",
            matrix->nics, real);
    else if (real < listed)
        import_warn(import,
                    "Of its %d NICs, %d are used (platform.nics_per_node). So many beside one GPU "
                    "are taken for virtual functions, which add no bandwidth.",
                    matrix->nics, real);
    else if (listed < matrix->nics)
        import_warn(import,
                    "Only the %d of %d NICs that share a PCIe switch with a GPU are used "
                    "(platform.nics_per_node).",
                    near, matrix->nics);
    if (real > matrix->gpus)
        import_warn(
            import,
            "It has more NICs than GPUs, and each is given the whole nic_bandwidth. If some "
            "are virtual functions or serve storage, set platform.nics_per_node.");
    return near;
}

/* By GPU, the first of those that it reaches without going farther than `reach`. NVLink hides the
 * path between two GPUs, and a bridge joins neighbouring slots, so they are taken to share a CPU.
 */
static int *places_within(Arena *arena, const Matrix *matrix, PciePath reach) {
    Sets near = sets_new(arena, matrix->gpus);
    for (int pair = 0; pair < matrix->gpus * matrix->gpus; pair++)
        if ((matrix->paths[pair] == PATH_UNTOLD ? PATH_CPU : matrix->paths[pair]) <= reach)
            sets_join(&near, pair / matrix->gpus, pair % matrix->gpus);
    int *places = ARENA_ARRAY(arena, int, matrix->gpus);
    for (int gpu = 0; gpu < matrix->gpus; gpu++)
        places[gpu] = sets_lowest(&near, gpu);
    return places;
}

static const PcieTree *find_pcie_tree(Import *import, const Matrix *matrix, int near_nics) {
    int *switch_of = places_within(import->arena, matrix, PATH_SWITCH);
    PcieTree tree = {.switch_of = switch_of,
                     .cpu_of = places_within(import->arena, matrix, PATH_CPU),
                     .nics_at_switches = near_nics > 0};
    for (int gpu = 0; gpu < matrix->gpus; gpu++) {
        bool shares_switch = switch_of[gpu] != gpu;
        for (int peer = 0; peer < matrix->gpus; peer++) {
            shares_switch |= peer > gpu && switch_of[peer] == gpu;
            tree.crosses_cpu |= matrix->paths[gpu * matrix->gpus + peer] > PATH_SWITCH;
        }
        if (!shares_switch)
            switch_of[gpu] = -1;
        tree.cpus += tree.cpu_of[gpu] == gpu;
    }
    if (tree.cpus > 2)
        import_warn(import,
                    "The GPUs are on %d NUMA nodes, which are taken to share one link between "
                    "sockets (platform.socket_bandwidth). A virtual machine that hides its PCIe "
                    "tree also shows SYS, and may be faster.",
                    tree.cpus);
    return arena_copy(import->arena, &tree, 1, sizeof tree);
}

/* `topo -mp` prints the same matrix without the NVLinks, and a legend that lacks their line. */
static bool may_hide_nvlinks(const char *text) {
    return strstr(text, "topo -mp") || (strstr(text, "a single PCIe") && !strstr(text, "NV#"));
}

static bool read_matrix(Arena *arena, char *text, Import *import, Error *err) {
    (void)arena;
    Matrix matrix;
    if (!matrix_read(import, text, &matrix, err))
        return false;
    import->scope = IMPORT_NODE;
    cJSON_AddNumberToObject(import->facts, "gpus_per_node", matrix.gpus);
    ScaleUp scale_up = classify(&matrix, import);
    json_add_text(import->facts, "scale_up", "%s", scale_up_names[scale_up]);
    if (scale_up == SCALE_UP_PCIE && matrix.gpus > 1 && may_hide_nvlinks(text))
        import_warn(import, "It looks like the output of `nvidia-smi topo -mp`, which leaves out "
                            "NVLink. If these GPUs have any, give that of `nvidia-smi topo -m`.");
    int near_nics = count_nics(&matrix, import);
    if (scale_up == SCALE_UP_PCIE || scale_up == SCALE_UP_BRIDGE)
        import->pcie = find_pcie_tree(import, &matrix, near_nics);
    return true;
}

const Importer nvidia_smi_importer = {
    .name = "`nvidia-smi topo -m` output", .recognise = recognise, .read = read_matrix};
