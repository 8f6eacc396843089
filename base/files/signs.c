#include "base/files/signs.h"

#include <string.h>

bool looks_like_nccl_log(const char *text) {
    return strcasestr(text, "busbw") && strcasestr(text, "algbw");
}

bool looks_like_megatron_log(const char *text) {
    return strcasestr(text, "elapsed time per iteration") != NULL;
}

bool looks_like_torchtitan_log(const char *text) {
    return (strstr(text, "tps: ") || strstr(text, "wps: ")) && strstr(text, "step: ") &&
           strstr(text, "loss: ");
}

bool looks_like_printed_benchmark(const char *text) {
    return (strcasestr(text, "Successful requests:") && strcasestr(text, "(tok/s):")) ||
           strcasestr(text, "Mean TTFT (ms):") || strcasestr(text, "Total num output tokens:");
}

bool looks_like_slurm_conf(const char *text) {
    return strcasestr(text, "SwitchName") || strcasestr(text, "BlockName") ||
           strcasestr(text, "RingName") || strcasestr(text, "TorusName");
}

bool looks_like_slurm_yaml(const char *text) {
    return strcasestr(text, "- topology:") ||
           (strcasestr(text, "topology") && strcasestr(text, "cluster_default"));
}

bool looks_like_ibnetdiscover(const char *text) {
    bool has_port_lines =
        strstr(text, " - SW ") || strncmp(text + strspn(text, " \t\n"), "SW ", 3) == 0;
    return strcasestr(text, "switchguid=") || strcasestr(text, "caguid=") ||
           (strcasestr(text, "Switch") && strstr(text, "\"S-")) ||
           (has_port_lines && strcasestr(text, "0x"));
}

bool looks_like_iblinkinfo(const char *text) {
    return strstr(text, "==(") && strstr(text, ")==>");
}

bool looks_like_astra_network(const char *text) {
    return strcasestr(text, "npus_count") || strcasestr(text, "npus-count");
}
