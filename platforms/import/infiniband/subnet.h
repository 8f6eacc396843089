/* An InfiniBand subnet, as its tools list it port by port. Every cable appears from both ends, so
 * only the switches' side is read. */
#pragma once

#include "platforms/import/listed_network.h"
#include "platforms/import/name_table.h"

/* One connected port of a host's adapter. */
typedef struct {
    const char *description; /* "HOST ADAPTER" once the host has set it */
    int port;
    int leaf;
    double bytes_per_s; /* 0 when unknown */
} AdapterPort;
typedef LIST(AdapterPort) AdapterPorts;

typedef struct {
    Import *import;
    ListedNetwork *network;
    NameTable keys, names; /* of the switches */
    Map cables, ports;
    AdapterPorts adapters;
} Subnet;

Subnet subnet_new(Import *import);
/* The index of the switch that `key` stands for, new or not. */
int subnet_switch(Subnet *subnet, const char *key, const char *description);
/* False when the switch has listed this port before, as in listings that overlap. */
bool subnet_claim_port(Subnet *subnet, int from, int port);
/* A cable as the switch `from` lists it. */
void subnet_add_trunk(Subnet *subnet, int from, int to, double bytes_per_s);
void subnet_add_adapter(Subnet *subnet, AdapterPort port);
bool subnet_check_size(const Subnet *subnet, Error *err);
/* Makes it the import's network. */
bool subnet_finish(Subnet *subnet, Error *err);

/* "4xNDR", "4x NDR" or "4X 106.25 Gbps", as data rate after encoding; 0 for anything else. */
double subnet_link_bytes_per_s(const char *text);

/* Picks the hosts that are compute nodes, attaches their NICs, and states the import's facts. */
bool subnet_attach_hosts(Arena *arena, AdapterPorts ports, ListedNetwork *network, Import *import,
                         Error *err);
