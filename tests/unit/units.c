#include <math.h>

#include "base/random.h"
#include "base/units.h"
#include "tests/support/check.h"

typedef struct {
    Quantity quantity;
    const char *text;
    double value;
} Sample;

static void quantities_have_their_defined_values(void **state) {
    (void)state;
    static const Sample samples[] = {
        {QUANTITY_RATE, "400Gbps", 50e9},
        {QUANTITY_RATE, " 400 gbps ", 50e9},
        {QUANTITY_RATE, "400 Gbit/s", 50e9},
        {QUANTITY_RATE, "400Gb/s", 50e9},
        {QUANTITY_RATE, "50GB/s", 50e9},
        {QUANTITY_RATE, "50GBps", 50e9},
        {QUANTITY_RATE, "1GiB/s", 0x1p30},
        {QUANTITY_RATE, "0", 0},
        {QUANTITY_BYTES, "5GiB", 5 * 0x1p30},
        {QUANTITY_BYTES, "80gb", 80e9},
        {QUANTITY_BYTES, "8B", 8},
        {QUANTITY_BYTES, "1EB", NAN},
        {QUANTITY_DURATION, "5us", 5e-6},
        {QUANTITY_DURATION, "5 \xc2\xb5s", 5e-6},
        {QUANTITY_DURATION, "2.5h", 9000},
        {QUANTITY_COUNT, "1.1B", 1100000000},
        {QUANTITY_NUMBER, "30%", 0.3},
        {QUANTITY_FLOPS, "989TFLOP/s", 989e12},
        {QUANTITY_FLOPS, "989 tflops", 989e12},
        {QUANTITY_RATE, "400", NAN},
        {QUANTITY_RATE, "400GBPS", NAN},
        {QUANTITY_RATE, "50gb/s", NAN},
        {QUANTITY_RATE, "50GB", NAN},
        {QUANTITY_BYTES, "8Gb", NAN},
        {QUANTITY_BYTES, "8G", NAN},
        {QUANTITY_DURATION, "5", NAN},
        {QUANTITY_DURATION, "5m", NAN},
        {QUANTITY_NUMBER, "nan", NAN},
        {QUANTITY_NUMBER, "0x10", NAN},
        {QUANTITY_NUMBER, "1,5", NAN},
        {QUANTITY_COUNT, "1e308T", NAN},
        {QUANTITY_NUMBER, "", NAN},
    };
    for (const Sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
        double value = NAN;
        Error err;
        bool read = quantity_parse(sample->quantity, sample->text, "file", "key", &value, &err);
        if (read == isnan(sample->value) || (read && value != sample->value))
            fail_at(__FILE__, __LINE__, "\"%s\" gives %g", sample->text, value);
    }
}

static void a_key_that_names_the_unit_takes_a_bare_number(void **state) {
    (void)state;
    double value = 0;
    Error err;
    assert_ok(quantity_parse(QUANTITY_BYTES, "1024", NULL, "--bytes", &value, &err), &err);
    assert_close(value, 1024, 0);
    assert_false(quantity_parse(QUANTITY_BYTES, "80", NULL, "memory", &value, &err));
    assert_contains(err.message, "memory: 80 has no unit");
}

static void people_get_three_digits(void **state) {
    static const Sample samples[] = {
        {QUANTITY_DURATION, "1.25 s", 1.2512}, {QUANTITY_DURATION, "1 s", 0.9999},
        {QUANTITY_DURATION, "150 s", 150},     {QUANTITY_DURATION, "54 d", 54 * 86400},
        {QUANTITY_BYTES, "74.2 GB", 74.2e9},   {QUANTITY_RATE, "50 GB/s", 50e9},
        {QUANTITY_COUNT, "175B", 174.6e9},     {QUANTITY_COUNT, "4096", 4096},
    };
    for (const Sample *sample = samples; sample < samples + COUNT_OF(samples); sample++)
        assert_string_equal(quantity_text(*state, sample->quantity, sample->value), sample->text);
}

static void exact_text_reads_back_exactly(void **state) {
    Random random = {.seed = 1};
    for (int i = 0; i < 3000; i++) {
        Quantity quantity = (Quantity)(i % (QUANTITY_FLOPS + 1));
        double value = exp(15 * normal_quantile(random_unit(&random)));
        double read = NAN;
        Error err;
        assert_ok(quantity_parse(quantity, quantity_exact_text(*state, quantity, value), NULL, NULL,
                                 &read, &err),
                  &err);
        assert_close(read, value, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_have_their_defined_values),
        cmocka_unit_test(a_key_that_names_the_unit_takes_a_bare_number),
        ARENA_TEST(people_get_three_digits),
        ARENA_TEST(exact_text_reads_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
