#include "workloads/serving/arrival_times.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

enum { LONGEST_WORD = 24 };

/* The micro sign, Greek mu in either case, or what a wrong encoding left of one. */
static bool is_micro_prefix(const char *text) {
    static const char *const signs[] = {"\xc2\xb5", "\xce\xbc", "\xce\x9c", "\xef\xbf\xbd", "?"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (text_starts_with(text, signs[i]) &&
            tolower((unsigned char)text[strlen(signs[i])]) == 's')
            return true;
    return false;
}

/* In lower case; a capital after a small letter starts another. NULL after the last. */
static const char *next_word(const char *name, char word[LONGEST_WORD + 1]) {
    size_t length = 0;
    for (; *name && !isalnum((unsigned char)*name); name++)
        if (is_micro_prefix(name))
            word[length++] = 'u';
    for (; isalnum((unsigned char)*name); name++) {
        if (length > 0 && isupper((unsigned char)*name) && islower((unsigned char)name[-1]))
            break;
        if (length < LONGEST_WORD)
            word[length++] = (char)tolower((unsigned char)*name);
    }
    word[length] = '\0';
    return length > 0 ? name : NULL;
}

static bool is_among(const char *word, const char *words) {
    size_t length = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static double unit_per_s(const char *word) {
    return is_among(word, "s sec secs second seconds")     ? 1
           : is_among(word, "ms msec millis milliseconds") ? 1e3
           : is_among(word, "us usec micros microseconds") ? 1e6
           : is_among(word, "ns nsec nanos nanoseconds")   ? 1e9
                                                           : 0;
}

/* "request_time" and "response_time" are latencies in most servers' logs, so a plain "time" counts
 * only by itself. */
TimeKey time_key_named(const char *name) {
    TimeKey key = {0};
    bool is_plain_time = false, is_of_request = false, has_other_word = false;
    char word[LONGEST_WORD + 1];
    while ((name = next_word(name, word))) {
        int sureness = text_starts_with(word, "arriv")                 ? 4
                       : is_among(word, "timestamp ts stamp datetime") ? 3
                       : is_among(word, "start started created submit submitted sent send "
                                        "received")
                           ? 2
                           : 0;
        key.sureness = sureness > key.sureness ? sureness : key.sureness;
        key.is_gap |=
            is_among(word, "inter interarrival iat gap delay interval delta sleep think pause");
        key.is_tally |= is_among(word, "id idx index number turn round seq count n size len length "
                                       "token tokens toks batch");
        key.is_timely |= sureness > 0 || unit_per_s(word) > 0 ||
                         is_among(word, "time t when minute minutes hour hours tick");
        if (unit_per_s(word) > 0)
            key.per_s = unit_per_s(word);
        else if (is_among(word, "time t date"))
            is_plain_time = true;
        else if (is_among(word, "request req"))
            is_of_request = true;
        else
            has_other_word |= !sureness && !is_among(word, "at in unix epoch utc relative offset");
    }
    key.is_gap &= !key.is_tally;
    if (key.sureness == 0 && is_plain_time && !is_of_request)
        key.sureness = 1;
    /* Such as arrival_min, whose unit is not one of ours, or finish_timestamp. */
    key.sureness = has_other_word ? 0 : key.sureness;
    return key;
}

double date_seconds(const char *text) {
    const time_t epoch = 1577836800;
    struct tm date = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &date);
    if (!rest || !*rest || !(rest = strptime(rest + 1, "%H:%M:%S", &date)))
        return NAN;
    double fraction = 0;
    if (*rest == '.' || *rest == ',')
        for (double place = 0.1; *++rest >= '0' && *rest <= '9';) {
            fraction += place * (*rest - '0');
            place /= 10;
        }
    if (*rest && !(rest = strptime(rest, "%z", &date)))
        return NAN;
    long offset_s = date.tm_gmtoff;
    return *rest ? NAN : (double)(timegm(&date) - epoch - offset_s) + fraction;
}

bool holds_clock(const char *text) {
    static const char digits[] = "0123456789";
    for (const char *colon = text; (colon = strchr(colon, ':')); colon++)
        if (colon > text && isdigit((unsigned char)colon[-1]) && strspn(colon + 1, digits) == 2 &&
            colon[3] == ':' && strspn(colon + 4, digits) == 2 && colon[6] != ':')
            return true;
    return false;
}

/* Those from 2014 to 2039 have a size of their own in each unit. */
double unix_ticks_per_s(double first, double last) {
    static const double units[] = {1, 1e3, 1e6, 1e9}, earliest_s = 1.4e9, latest_s = 2.2e9;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (fmin(first, last) >= earliest_s * units[i] && fmax(first, last) <= latest_s * units[i])
            return units[i];
    return 0;
}

/* Welford's running sums. */
void course_add(Course *course, double value) {
    if (isnan(value)) {
        course->has_gaps = true;
        return;
    }
    if (course->count == 0)
        course->first = course->last = value;
    course->rises |= value > course->last;
    course->falls |= value < course->last;
    course->skips |= course->count > 0 && value != course->last + 1;
    course->last = value;
    double step = value - course->first - course->mean;
    course->mean += step / ++course->count;
    course->squares += step * (value - course->first - course->mean);
    course->products += step * (course->count - 1) / 2;
}

bool course_is_like_time(const Course *course) {
    /* So close a correlation with the row is next to never chance in so many rows. */
    static const double least_correlation = 0.95, fewest_rows = 8;
    double count = course->count, row_squares = count * (count * count - 1) / 12;
    return (course->rises && !course->falls && !course->has_gaps) ||
           (course->squares > 0 && unix_ticks_per_s(course->first, course->last) > 0 &&
            sqrt(course->squares / count) < 0.01 * course->first) ||
           (count >= fewest_rows &&
            fabs(course->products) > least_correlation * sqrt(course->squares * row_squares));
}

bool course_counts_by_one(const Course *course) {
    return !course->skips;
}

double ticks_per_s(TraceForm form, Ticks ticks, bool *is_assumed) {
    /* Mean gaps. Under the first, milliseconds would be 500 requests a second and seconds an
     * ordinary load. From the second to the third, only milliseconds are one. */
    static const double least_gap = 2, sure_gap = 20, most_gap = 60000;
    /* With a longer one, they are a finer clock's ticks that only have a Unix time's size. */
    static const double most_unix_gap_s = 3600;
    *is_assumed = false;
    double gap = (ticks.last - ticks.first) / fmax(ticks.count - 1, 1);
    double unix_per_s = unix_ticks_per_s(ticks.first, ticks.last);
    if (unix_per_s > 0 && gap <= most_unix_gap_s * unix_per_s)
        return unix_per_s;
    if (form == FORM_IN_SECONDS || ticks.first == ticks.last)
        return 1;
    bool is_plausible = gap >= sure_gap && gap <= most_gap;
    bool is_in_ms = form == FORM_MOONCAKE
                        ? is_plausible || (!ticks.has_fractions && gap >= least_gap)
                        : form == FORM_MOONCAKE_KEYS && is_plausible && !ticks.has_fractions;
    *is_assumed = is_in_ms && !(form == FORM_MOONCAKE && is_plausible && !ticks.has_fractions);
    return is_in_ms ? 1e3 : 0;
}
