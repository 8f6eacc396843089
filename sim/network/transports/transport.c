#include "sim/network/transports/transport.h"

#include <math.h>

const TransportModel *transport_model(CongestionControl control) {
    static const TransportModel *const models[CONGESTION_CONTROL_COUNT] = {
        [CONGESTION_FAIR] = NULL,
        [CONGESTION_CREDITS] = &credits_transport,
        [CONGESTION_PFC] = &pfc_transport,
        [CONGESTION_DCQCN] = &dcqcn_transport,
        [CONGESTION_NSCC] = &nscc_transport};
    return models[control];
}

double path_window_bytes(const Network *network, const Path *path) {
    double window_bytes = network->platform->links.channel_buffer_bytes;
    if (window_bytes == 0)
        window_bytes = INFINITY;
    if (isfinite(network->transport->window_round_trips))
        window_bytes =
            fmin(window_bytes, network->transport->window_round_trips * network->port_bytes_per_s *
                                   path->round_trip_s * path->connections_per_stream);
    return window_bytes;
}

double link_target_queue_bytes(const Network *network, const LinkState *link, double round_trip_s) {
    if (!network->transport->target_queue_bytes)
        return INFINITY;
    return link->ports *
           network->transport->target_queue_bytes(network->port_bytes_per_s, round_trip_s);
}

double port_pause_bytes(const Network *network, double inputs) {
    if (!network->transport->pause_bytes)
        return INFINITY;
    int wired_ports = router_fabric(network->router)->switch_ports;
    return network->transport->pause_bytes(
        network->platform->switch_buffer_bytes,
        wired_ports > 0 ? wired_ports : network->platform->switch_ports, inputs);
}
