/* A fabric as a SimGrid platform file. */
#pragma once

#include "platforms/fabric.h"

/* The whole fabric: stock SimGrid loads it, and importing it loses nothing. */
const char *fabric_xml(Arena *arena, const Fabric *fabric);
