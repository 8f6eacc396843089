/* The wire rate, in one direction, at which half of the cluster can send to the other half. */
#pragma once

#include "platforms/fabric.h"

/* Each GPU of the first half of the nodes sends to one in the second, over all shortest paths.
 * One node is halved by GPUs. 0 when the halves are not joined. */
double fabric_bisection_bytes_per_s(const Fabric *fabric);
