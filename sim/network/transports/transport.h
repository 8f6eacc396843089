/* A transport says how much a sender may have in flight, how much a switch holds before it stops
 * its inputs, and how senders react. queues.c and pauses.c work out what follows from that. */
#pragma once

#include "sim/network/state.h"

typedef struct TransportModel {
    /* What one connection may have in flight, in bandwidth-delay products; INFINITY for no limit.
     */
    double window_round_trips;
    /* The queue at which senders hold a congested port; NULL where they do not react to it. */
    double (*target_queue_bytes)(double port_bytes_per_s, double round_trip_s);
    /* What one input port may hold before it is paused, while `inputs` of the switch's ports are
     * congested; NULL where nothing pauses. */
    double (*pause_bytes)(double buffer_bytes, int switch_ports, double inputs);
    /* Senders react to a link that new flows have overloaded; may be NULL. */
    void (*react)(Network *network, int link);
} TransportModel;

extern const TransportModel credits_transport, pfc_transport, dcqcn_transport, nscc_transport;

/* NULL for fair sharing. */
const TransportModel *transport_model(CongestionControl control);

/* Ethernet's, which dcqcn has too. */
double pfc_pause_bytes(double buffer_bytes, int switch_ports, double inputs);

/* Of one stream: the lesser of its window and its software's buffer. */
double path_window_bytes(const Network *network, const Path *path);

static inline double flow_bytes_in_flight(const Flow *flow) {
    return greater(0, lesser(flow->window_bytes, flow_bytes_left(flow)));
}

/* Of all the link's ports; INFINITY where senders do not hold its queue down. */
double link_target_queue_bytes(const Network *network, const LinkState *link, double round_trip_s);
/* Of one port; INFINITY where nothing pauses. */
double port_pause_bytes(const Network *network, double inputs);
