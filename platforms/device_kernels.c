/* The keys of a device's kernel efficiencies. None has a fallback: an architecture's preset gives
 * them all, and a device's own keys are laid over those. */
#include "platforms/device.h"

#define ROW(name, field_kind, member, low, high, text)                                             \
    {                                                                                              \
        .key = (name), .kind = (field_kind), .offset = offsetof(KernelEfficiency, member),         \
        .min = (low), .max = (high), .help = (text)                                                \
    }
#define SHARE(member, text) ROW(#member, FIELD_NUMBER, member, 0.01, 1, text)
#define AMOUNT(member, high, text) ROW(#member, FIELD_NUMBER, member, 0, high, text)
#define FLOOR(name, member, text) ROW(name, FIELD_DURATION, member, 0, 1e-3, text)

static const Field efficiency_fields[] = {
    SHARE(clock, "clock held under load, as a share of what the architecture's flagship holds"),
    SHARE(sustained, "the most of its peak that the power limit allows over a whole training step"),
    FLOOR("floor", floor_s, "time of an empty norm, elementwise kernel or copy"),
    AMOUNT(exposed, 1, "extra time when arithmetic and memory traffic take equally long"),
    SHARE(gemm, "share of peak in the inner loop of a 16-bit or tf32 matrix product"),
    SHARE(gemm_fp8, "the same for 8-bit and 4-bit arithmetic"),
    SHARE(gemm_fp32, "the same for fp32, without tensor cores"),
    SHARE(gemm_memory, "share of memory bandwidth that a product reaches"),
    FLOOR("gemm_floor", gemm_floor_s, "time of an empty product"),
    AMOUNT(gemm_ramp, 4096, "cost of starting and storing a tile, in steps of k"),
    AMOUNT(gemm_tail, 1, "share of a part-filled last wave that smaller tiles do not win back"),
    SHARE(gemm_unaligned, "speed of a product whose n or k is not a multiple of 8"),
    SHARE(sdpa, "share of peak of PyTorch's SDPA, forward, on long sequences with 128-wide heads"),
    SHARE(flash_2, "the same for FlashAttention 2"),
    SHARE(flash_newest, "the same for FlashAttention 3 or 4, where the device has one"),
    SHARE(attention_backward, "rate of fused attention's backward pass over its forward pass's"),
    AMOUNT(attention_ramp, 4096, "cost of starting a block of queries, in keys"),
    AMOUNT(attention_softmax, 1024, "cost of the softmax for one score, in head width"),
    FLOOR("attention_floor", attention_floor_s, "time of an empty attention kernel"),
    SHARE(paged, "rate of prefill attention on a paged cache over that on plain tensors"),
    AMOUNT(paged_ramp, 4096, "what a paged cache adds to attention_ramp"),
    SHARE(decode_memory, "share of memory bandwidth at which decoding reads the cache"),
    AMOUNT(decode_ramp, 4096, "cost of starting a sequence in decode attention, in keys"),
    SHARE(norm_memory, "share of memory bandwidth that norms and softmax reach"),
    SHARE(elementwise_memory, "share of memory bandwidth that elementwise kernels reach"),
    SHARE(host_copy, "share of the PCIe rate that a copy from pinned memory reaches"),
    AMOUNT(power_active, 1, "draw of any running kernel, as a share of the idle-to-limit range"),
    AMOUNT(power_arithmetic, 4, "what arithmetic at peak would add to that"),
    AMOUNT(power_memory, 4, "what memory traffic at peak would add to that"),
};
const Schema kernel_efficiency_schema = SCHEMA("kernels", KernelEfficiency, efficiency_fields);
