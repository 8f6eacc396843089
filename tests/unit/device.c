#include "base/json/presets.h"
#include "sim/pricing/pricing.h"
#include "tests/support/check.h"

static bool parse(Arena *arena, const char *text, Device *out, Error *err) {
    cJSON *json;
    return json_parse(arena, text, "device.json", &json, err) &&
           device_parse(arena, (Source){json, "device.json"}, out, err);
}

static Device device_of(Arena *arena, const char *text) {
    Device device;
    Error err;
    assert_ok(parse(arena, text, &device, &err), &err);
    return device;
}

static void every_preset_reads(void **state) {
    TextList names = preset_names(*state, "devices");
    assert_true(names.count >= 21);
    for (size_t i = 0; i < names.count; i++) {
        Device device = device_of(*state, arena_printf(*state, "\"%s\"", names.items[i]));
        assert_string_equal(device.name, names.items[i]);
        assert_between(device.idle_w, 1, device.tdp_w / 4);
        assert_between(device.kernels.gemm * device.kernels.clock, 0.4, 1);
    }
}

/* As PyTorch's out-of-memory reports print it. */
static void memory_is_what_a_job_can_use_and_not_the_label(void **state) {
    assert_between(device_of(*state, "\"l40s\"").memory_bytes / (1 << 30), 44.3, 44.6);
}

static void block_scaling_and_the_host_link_follow_the_sheet(void **state) {
    Device hopper = device_of(*state, "\"h200\""), grace = device_of(*state, "\"gb300\"");
    assert_true(hopper.peak_flops[PRECISION_MXFP8] == 0);
    assert_close(grace.peak_flops[PRECISION_MXFP8], grace.peak_flops[PRECISION_FP8], 0);
    assert_close(hopper.host_bytes_per_s, hopper.pcie_bytes_per_s, 0);
    assert_close(grace.host_bytes_per_s, 450e9 / 2, 0);
    Device desktop = device_of(*state, "{\"memory\": \"32GiB\", \"memory_bandwidth\": \"1TB/s\", "
                                       "\"tflops\": 200, \"compute_capability\": 12}");
    assert_int_equal(desktop.flash_attention, 2);
}

static void three_figures_make_a_device(void **state) {
    Device device = device_of(
        *state, "{\"memory\": \"96GB\", \"memory_bandwidth\": \"2TB/s\", \"tflops\": 400}");
    assert_close(device.memory_bytes, 96e9, 1e-12);
    assert_close(device.peak_flops[PRECISION_BF16], 400e12, 1e-12);
    assert_true(device.peak_flops[PRECISION_FP8] == 0);
    assert_int_equal(device.scale_up, SCALE_UP_PCIE);
}

static void a_sparse_figure_never_prices_dense_work(void **state) {
    Device alone = device_of(
        *state, "{\"memory\": \"80GB\", \"memory_bandwidth\": \"2TB/s\", \"sparse_tflops\": 624}");
    assert_close(alone.peak_flops[PRECISION_FP16], 312e12, 1e-12);
    Device beside = device_of(*state, "{\"base\": \"h100-80gb\", \"sparse_tflops\": 5000}");
    assert_close(beside.peak_flops[PRECISION_BF16], 989e12, 1e-12);
}

static void one_key_of_a_preset_changes(void **state) {
    Device preset = device_of(*state, "\"h100-pcie\"");
    Device device = device_of(
        *state, "{\"base\": \"h100-pcie\", \"tflops\": 1512, \"kernels\": {\"gemm\": 0.5}}");
    assert_close(device.peak_flops[PRECISION_FP8], 2 * preset.peak_flops[PRECISION_FP8], 1e-12);
    assert_close(device.kernels.gemm, 0.5, 1e-12);
    assert_close(device.kernels.clock, preset.kernels.clock, 1e-12);
}

static void bad_devices_are_refused(void **state) {
    const char *const cases[][2] = {
        {"{\"memory\": \"80GB\", \"memory_bandwidth\": \"2TB/s\"}", "tflops"},
        {"{\"base\": \"h200\", \"tflops\": 0}", "tflops"},
        {"{\"base\": \"h200\", \"idle_w\": 900}", "tdp_w"},
        {"{\"base\": \"h200\", \"architecture\": \"kepler\"}", "hopper"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Device device;
        Error err;
        assert_false(parse(*state, cases[i][0], &device, &err));
        assert_int_equal(err.status, STATUS_BAD_INPUT);
        assert_contains(err.message, cases[i][1]);
    }
}

static void missing_kernels_are_refused_with_the_remedy(void **state) {
    Device v100 = device_of(*state, "\"v100-32gb\""), a100 = device_of(*state, "\"a100-80gb\"");
    Error err;
    assert_false(device_check_kernels(&v100, PRECISION_BF16, ATTENTION_EAGER, (Source){0}, &err));
    assert_contains(err.message, "fp16");
    assert_false(device_check_kernels(&a100, PRECISION_BF16, ATTENTION_FLASH_3, (Source){0}, &err));
    assert_contains(err.message, "flash-2");
    assert_int_equal(attention_resolve(&a100, ATTENTION_FLASH), ATTENTION_FLASH_2);
    assert_int_equal(attention_resolve(&v100, ATTENTION_FLASH), ATTENTION_SDPA);
}

static void attention_counts_the_scores_it_computes(void **state) {
    (void)state;
    AttentionShape shape = {1, 4096, 4096, 0, 32, 8, 128, 128, false};
    double full = 4.0 * 4096 * 4096 * 32 * 128;
    assert_close(kernel_attention(PRECISION_BF16, ATTENTION_FLASH, &shape, true).flops, 2.5 * full,
                 1e-12);
    shape.causal = true;
    assert_close(kernel_attention(PRECISION_BF16, ATTENTION_FLASH, &shape, false).flops, full / 2,
                 1e-12);
    shape.window = 2048;
    assert_close(kernel_attention(PRECISION_BF16, ATTENTION_FLASH, &shape, false).flops,
                 full * 3 / 8, 1e-12);
}

/* Products from Azure/AI-benchmarking-guide, and attention from flash-attention's issue 1791. */
static void published_kernels_come_within_ten_percent(void **state) {
    Device a100 = device_of(*state, "\"a100-80gb\""), h100 = device_of(*state, "\"h100-80gb\"");
    AttentionShape shape = {2, 8192, 8192, 0, 16, 16, 128, 128, true};
    const struct {
        const Device *device;
        Kernel kernel;
        double seconds;
    } rows[] = {
        {&a100, kernel_gemm(PRECISION_FP16, 8192, 8192, 8192, 1), 4.33e-3},
        {&h100, kernel_gemm(PRECISION_FP8, 8192, 8192, 8192, 1), 852e-6},
        {&h100, kernel_attention(PRECISION_BF16, ATTENTION_FLASH_3, &shape, false), 873e-6},
        {&h100, kernel_attention(PRECISION_BF16, ATTENTION_FLASH_2, &shape, true), 4.79e-3},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_close(kernel_price(rows[i].device, &neutral_tuning, &rows[i].kernel).seconds,
                     rows[i].seconds, 0.1);
}

static void a_recorded_kernel_keeps_its_time_at_home_and_gains_on_a_faster_device(void **state) {
    Device v100 = device_of(*state, "\"v100-32gb\""), a100 = device_of(*state, "\"a100-80gb\"");
    for (int kind = KERNEL_GEMM; kind <= KERNEL_HOST_COPY; kind++)
        for (int decade = 0; decade < 4; decade++) {
            Kernel kernel = {.kind = (KernelClass)kind,
                             .precision = PRECISION_FP16,
                             .recorded_s = 1e-6 * (1 << 4 * decade),
                             .recorded_on = &v100};
            assert_close(kernel_price(&v100, &neutral_tuning, &kernel).seconds, kernel.recorded_s,
                         1e-12);
            assert_between(kernel_price(&a100, &neutral_tuning, &kernel).seconds, 0,
                           kernel.recorded_s);
        }
}

static void calibration_scales_a_power_limited_product_too(void **state) {
    Device h100 = device_of(*state, "\"h100-80gb\"");
    Kernel kernel = kernel_gemm(PRECISION_BF16, 16384, 16384, 16384, 1);
    kernel.sustained = true;
    Tuning slower = neutral_tuning;
    slower.gemm_speed = 0.9;
    assert_close(kernel_price(&h100, &slower, &kernel).seconds,
                 kernel_price(&h100, &neutral_tuning, &kernel).seconds / 0.9, 0.001);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_preset_reads),
        ARENA_TEST(memory_is_what_a_job_can_use_and_not_the_label),
        ARENA_TEST(block_scaling_and_the_host_link_follow_the_sheet),
        ARENA_TEST(three_figures_make_a_device),
        ARENA_TEST(a_sparse_figure_never_prices_dense_work),
        ARENA_TEST(one_key_of_a_preset_changes),
        ARENA_TEST(bad_devices_are_refused),
        ARENA_TEST(calibration_scales_a_power_limited_product_too),
        ARENA_TEST(missing_kernels_are_refused_with_the_remedy),
        ARENA_TEST(attention_counts_the_scores_it_computes),
        ARENA_TEST(published_kernels_come_within_ten_percent),
        ARENA_TEST(a_recorded_kernel_keeps_its_time_at_home_and_gains_on_a_faster_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
