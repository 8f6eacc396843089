#include "reports/render/ticks.h"

#include <math.h>
#include <string.h>

#include "base/units.h"

static double round_step(double rough) {
    double power = pow(10, floor(log10(rough)));
    double digit = rough / power;
    return power * (digit < 1.5 ? 1 : digit < 3.5 ? 2 : digit < 7.5 ? 5 : 10);
}

static void add_linear(Arena *arena, Ticks *ticks, int wanted) {
    if (ticks->high - ticks->low <= fabs(ticks->high) * 1e-6) {
        ticks->low = fmin(ticks->low, 0);
        ticks->high = ticks->high > ticks->low ? ticks->high : ticks->low + 1;
    }
    double step = round_step((ticks->high - ticks->low) / wanted);
    long first = lround(floor(ticks->low / step + 1e-9));
    long last = lround(ceil(ticks->high / step - 1e-9));
    for (long i = first; i <= last; i++)
        *LIST_PUSH(arena, &ticks->ticks) = (double)i * step;
    ticks->low = (double)first * step;
    ticks->high = (double)last * step;
}

/* 1, 2, 5, 10 over a few decades, and powers of ten over more. */
static void add_logarithmic(Arena *arena, Ticks *ticks) {
    static const double digits[] = {1, 2, 5};
    double decades = log10(ticks->high) - log10(ticks->low);
    size_t digit_count = decades <= 2.5 ? COUNT_OF(digits) : 1;
    for (int power = (int)floor(log10(ticks->low));; power += 1 + (int)(decades / 9))
        for (size_t i = 0; i < digit_count; i++) {
            double tick = digits[i] * pow(10, power);
            ticks->ticks.count = tick <= ticks->low ? 0 : ticks->ticks.count;
            *LIST_PUSH(arena, &ticks->ticks) = tick;
            if (tick >= ticks->high && ticks->ticks.count > 1) {
                ticks->low = ticks->ticks.items[0];
                ticks->high = tick;
                return;
            }
        }
}

/* Powers of 4 or of 32, which are round in binary units. */
static void add_binary(Arena *arena, Ticks *ticks) {
    int step = ticks->high / ticks->low > 1 << 16 ? 5 : 2;
    int first = step * (int)floor(log2(ticks->low) / step);
    int last = (int)fmax(step * ceil(log2(ticks->high) / step), first + step);
    for (int power = first; power <= last; power += step)
        *LIST_PUSH(arena, &ticks->ticks) = ldexp(1, power);
    ticks->low = ldexp(1, first);
    ticks->high = ldexp(1, last);
}

Ticks ticks_covering(Arena *arena, Axis axis, double low, double high, int wanted) {
    Ticks ticks = {.axis = axis, .low = low <= high ? low : 1, .high = low <= high ? high : 1};
    if (axis.logarithmic && axis.style && strcmp(axis.style, "binary") == 0)
        add_binary(arena, &ticks);
    else if (axis.logarithmic)
        add_logarithmic(arena, &ticks);
    else
        add_linear(arena, &ticks, wanted);
    return ticks;
}

Ticks ticks_for_values(Arena *arena, const Chart *chart, int wanted) {
    double low = INFINITY;
    double high = -INFINITY;
    for (size_t s = 0; s < chart->series.count; s++)
        for (size_t i = 0; i < chart->series.items[s].points.count; i++) {
            ChartPoint point = chart->series.items[s].points.items[i];
            low = fmin(low, fmin(point.low, point.y));
            high = fmax(high, fmax(point.high, point.y));
        }
    /* A narrow axis would make a small difference look large. */
    if (!chart->y.logarithmic && low > 0)
        low = low < high / 3 ? 0 : fmin(low, 0.8 * high);
    return ticks_covering(arena, chart->y, low, high, wanted);
}

double ticks_position(const Ticks *ticks, double value) {
    if (ticks->axis.logarithmic)
        return log(value / ticks->low) / log(ticks->high / ticks->low);
    return (value - ticks->low) / (ticks->high - ticks->low);
}

const char *axis_value_text(Arena *arena, Axis axis, double value) {
    if (axis.percent)
        return arena_printf(arena, "%s%%", quantity_text(arena, QUANTITY_NUMBER, 100 * value));
    /* Round seconds are not round minutes. */
    if (axis.style && strcmp(axis.style, "time") == 0 && value >= 1)
        return arena_printf(arena, "%s s", number_text(arena, value, "short"));
    if (axis.style && value != 0)
        return number_text(arena, value, axis.style);
    int power = 0;
    if (frexp(value, &power) == 0.5 && value >= 1 && value < 1e7)
        return arena_printf(arena, "%.0f", value);
    return quantity_text(arena, fabs(value) >= 1e5 ? QUANTITY_COUNT : QUANTITY_NUMBER, value);
}
