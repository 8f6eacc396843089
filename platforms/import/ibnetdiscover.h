/* An InfiniBand subnet as ibnetdiscover prints it, before its adapters are grouped into nodes. */
#pragma once

#include "platforms/import/listed_network.h"

/* One connected port of a host's adapter. */
typedef struct {
    const char *description; /* "HOST ADAPTER" once the host has set it */
    int port;
    int leaf;
    double bytes_per_s; /* 0 when unknown */
} AdapterPort;
typedef LIST(AdapterPort) AdapterPorts;

/* Picks the hosts that are compute nodes, attaches their NICs, and states the import's facts. */
bool ibnetdiscover_attach_hosts(Arena *arena, AdapterPorts ports, ListedNetwork *network,
                                Import *import, Error *err);
