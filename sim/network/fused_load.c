#include "sim/network/fused_load.h"

#include <math.h>

static void double_slices(FusedLoad *load) {
    for (size_t i = 0; i < FUSED_SLICES; i++)
        load->bytes[i] = 2 * i < FUSED_SLICES ? load->bytes[2 * i] + load->bytes[2 * i + 1] : 0;
    load->slice_s *= 2;
}

void fused_load_add(FusedLoad *load, double start_s, double end_s, double bytes) {
    if (!(end_s > start_s && end_s > 0 && isfinite(end_s)))
        return;
    if (load->slice_s == 0)
        load->slice_s = end_s / FUSED_SLICES;
    while (end_s > FUSED_SLICES * load->slice_s)
        double_slices(load);
    load->end_s = fmax(load->end_s, end_s);
    double first = fmax(start_s, 0) / load->slice_s, last = end_s / load->slice_s;
    for (int i = (int)first; i < last && i < FUSED_SLICES && first < last; i++)
        load->bytes[i] += (float)(bytes * (fmin(last, i + 1) - fmax(first, i)) / (last - first));
}

void fused_load_list(const FusedLoad *load, double streams, Arena *arena, LoadChanges *changes) {
    double before_bytes_per_s = 0;
    for (int i = 0; i <= FUSED_SLICES; i++) {
        double start_s = fmin(i * load->slice_s, load->end_s);
        double seconds = fmin(load->slice_s, load->end_s - start_s);
        double bytes_per_s =
            i < FUSED_SLICES && seconds > 0 ? streams * load->bytes[i] / seconds : 0;
        if (bytes_per_s != before_bytes_per_s)
            *LIST_PUSH(arena, changes) = (LoadChange){start_s, bytes_per_s - before_bytes_per_s};
        before_bytes_per_s = bytes_per_s;
    }
}
