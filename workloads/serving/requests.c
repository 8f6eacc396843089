#include "workloads/serving/requests.h"

#include <math.h>

#include "base/files/use.h"
#include "base/random.h"

static const char *const spread_names[] = {"lognormal", "uniform", "exponential", "normal", NULL};
static const char *const arrival_names[] = {"poisson", "bursty", "even", NULL};

static const char *const measure_names[] = {"whole", "steady", NULL};

static const Field length_fields[] = {
    {FIELD(Lengths, distribution, CHOICE), .choices = spread_names,
     .help = "lognormal when a mean is given, else uniform from min to max"},
    {FIELD(Lengths, mean, NUMBER), .min = 1, .max = MAX_REQUEST_TOKENS,
     .help = "in tokens, before lengths are clipped to min and max"},
    {FIELD(Lengths, stddev, NUMBER), .max = MAX_REQUEST_TOKENS,
     .help = "of a lognormal or normal length; by default half the mean"},
    {FIELD(Lengths, min, INTEGER), .fallback = "1", .min = 1, .max = MAX_REQUEST_TOKENS,
     .help = "the shortest"},
    {FIELD(Lengths, max, INTEGER), .min = 1, .max = MAX_REQUEST_TOKENS, .help = "the longest"},
};
static const Schema length_schema = SCHEMA("length distribution", Lengths, length_fields);

static const Field plan_fields[] = {
    {FIELD_AS("input_tokens", RequestPlan, input_source, SOURCE), .schema = &length_schema,
     .help = "a prompt's length or its distribution; 512 by default"},
    {FIELD_AS("output_tokens", RequestPlan, output_source, SOURCE), .schema = &length_schema,
     .help = "an answer's length or its distribution; 128 by default, and 1 for an encoder"},
    {FIELD(RequestPlan, count, COUNT), .min = 1, .max = MAX_REQUESTS,
     .help = "requests in all; by default a trace's own, ten for each client, or a minute or more "
             "of arrivals"},
    {FIELD_AS("duration", RequestPlan, duration_s, DURATION), .min = 1e-3, .max = 1e8,
     .help = "in place of count: how long requests keep arriving"},
    {FIELD(RequestPlan, concurrency, INTEGER), .max = MAX_REQUESTS,
     .help = "clients that each send a request when their last one ends; 0 sends all at once"},
    {FIELD(RequestPlan, measure, CHOICE), .choices = measure_names,
     .help = "for clients: the whole run of a benchmark, which starts them together, or their "
             "steady state; whole with a count or a trace, and else steady. At a rate, whole gives "
             "the latencies of an overload too"},
    {FIELD(RequestPlan, rate_per_s, NUMBER), .min = 1e-4, .max = 1e8,
     .help = "requests a second, whatever the fleet does; it stretches a trace's times"},
    {FIELD(RequestPlan, arrivals, CHOICE), .fallback = "poisson", .choices = arrival_names,
     .help = "how arrivals at a rate are spaced"},
    {FIELD(RequestPlan, burstiness, NUMBER), .fallback = "3", .min = 1, .max = 30,
     .help = "for bursty arrivals, the gaps' standard deviation over their mean"},
    {FIELD(RequestPlan, shared_prefix_tokens, INTEGER), .max = MAX_REQUEST_TOKENS,
     .help = "how much of each prompt is a prefix that others share"},
    {FIELD(RequestPlan, prefix_groups, INTEGER), .fallback = "1", .min = 1, .max = 1e6,
     .help = "how many different prefixes there are"},
    {FIELD_AS("trace", RequestPlan, trace_path, PATH),
     .help = "lengths and times from a CSV or JSON file, such as Azure's, BurstGPT's, Vidur's or "
             "Mooncake's"},
};
const Schema request_plan_schema = SCHEMA("requests", RequestPlan, plan_fields);

static bool read_distribution(Arena *arena, Source source, Lengths *out, Error *err) {
    if (!fields_parse(arena, &length_schema, source, out, err))
        return false;
    if (out->mean == 0 && !json_given(source.json, "distribution"))
        out->distribution = SPREAD_UNIFORM;
    bool uniform = out->distribution == SPREAD_UNIFORM;
    if (uniform ? out->max == 0 || out->mean > 0 : out->mean == 0)
        return BAD_SOURCE(err, source, "give %s distribution %s", uniform ? "a uniform" : "this",
                          uniform ? "a min and a max, and no mean" : "a mean");
    if (json_given(source.json, "stddev") && (uniform || out->distribution == SPREAD_EXPONENTIAL))
        return BAD_SOURCE(err, source, "a %s length takes no stddev; remove it",
                          spread_names[out->distribution]);
    out->max = out->max > 0 ? out->max : MAX_REQUEST_TOKENS;
    if (uniform)
        out->mean = (out->min + out->max) / 2.0;
    if (out->min > out->mean || out->mean > out->max)
        return BAD_SOURCE(err, source, "put min, mean and max in rising order");
    if (!json_given(source.json, "stddev"))
        out->stddev = out->mean / 2;
    return true;
}

static bool read_lengths(Arena *arena, Source source, int fallback, int least, Lengths *out,
                         Error *err) {
    if (cJSON_IsObject(source.json))
        return read_distribution(arena, source, out, err);
    const Field field = {.kind = FIELD_INTEGER, .min = least, .max = MAX_REQUEST_TOKENS};
    int tokens = fallback;
    if (source.json && !field_parse(arena, &field, source, &tokens, err))
        return false;
    tokens += tokens == 0;
    *out = (Lengths){.mean = tokens, .min = tokens, .max = tokens};
    return true;
}

static bool check_keys(Source source, const RequestPlan *plan, Error *err) {
    static const char *const clashes[][2] = {{"count", "duration"},
                                             {"trace", "input_tokens"},
                                             {"trace", "output_tokens"},
                                             {"trace", "shared_prefix_tokens"}};
    for (size_t i = 0; i < COUNT_OF(clashes); i++)
        if (json_given(source.json, clashes[i][0]) && json_given(source.json, clashes[i][1]))
            return BAD_SOURCE(err, source,
                              "%s and %s are both given; remove one, or set it to null",
                              clashes[i][0], clashes[i][1]);
    if (plan->concurrency > 0 && plan->rate_per_s > 0)
        return BAD_SOURCE(err, source,
                          "concurrency and rate_per_s are both given; remove one, as with --set "
                          "workload.requests.concurrency=null");
    return true;
}

static double trace_rate_per_s(const RequestTrace *trace) {
    double span_s = trace->rows.items[trace->rows.count - 1].arrival_s;
    return trace->timed && span_s > 0 ? (double)(trace->rows.count - 1) / span_s : 0;
}

static bool read_trace(Memo *memo, Source source, bool encoder, RequestPlan *plan, Error *err) {
    RequestTrace *trace = &plan->trace;
    uint64_t key = random_mix_text(random_mix_text(encoder, "requests"), plan->trace_path);
    size_t since = inputs_opened();
    const RequestTrace *known = memo_find(memo, key);
    if (known)
        *trace = *known;
    else if (request_trace_read(memo->arena, plan->trace_path, trace, err))
        memo_keep(memo, key, arena_copy(memo->arena, trace, 1, sizeof *trace), since);
    else
        return false;
    bool has_clients = plan->rate_per_s == 0 && json_given(source.json, "concurrency");
    bool is_respaced = plan->rate_per_s > 0 && (json_given(source.json, "arrivals") ||
                                                json_given(source.json, "burstiness"));
    if (!has_clients && !is_respaced &&
        !request_trace_check_times(trace, plan->trace_path, plan->rate_per_s > 0, err))
        return false;
    if (has_clients || plan->rate_per_s > 0)
        trace->doubt = TIMES_SURE; /* no unit was used */
    plan->input = plan->output = (Lengths){.min = 1};
    for (RequestShape *row = trace->rows.items; row < trace->rows.items + trace->rows.count;
         row++) {
        row->output_tokens = encoder ? 1 : row->output_tokens;
        plan->input.mean += row->input_tokens / (double)trace->rows.count;
        plan->output.mean += row->output_tokens / (double)trace->rows.count;
        plan->input.max = (int)fmax(plan->input.max, row->input_tokens);
        plan->output.max = (int)fmax(plan->output.max, row->output_tokens);
    }
    if (plan->rate_per_s == 0 && !json_given(source.json, "concurrency"))
        plan->rate_per_s = trace_rate_per_s(trace);
    return true;
}

static bool check_arrivals(Source source, RequestPlan *plan, Error *err) {
    bool spaced = json_given(source.json, "arrivals") || json_given(source.json, "burstiness");
    if (plan->rate_per_s == 0 && (spaced || plan->duration_s > 0))
        return BAD_SOURCE(err, source, "arrivals, burstiness and duration need a rate_per_s");
    if (spaced)
        plan->trace.timed = false;
    if (spaced && !json_given(source.json, "arrivals"))
        plan->arrivals = ARRIVALS_BURSTY;
    if (plan->rate_per_s * plan->duration_s > MAX_REQUESTS)
        return BAD_SOURCE(err, source, "that is %.0f requests, and %d is the limit; lower duration",
                          plan->rate_per_s * plan->duration_s, MAX_REQUESTS);
    return true;
}

static bool settle_measure(Source source, RequestPlan *plan, Error *err) {
    if (!json_given(source.json, "measure")) {
        bool endless = plan->concurrency > 0 && plan->count == 0 && !plan->trace_path;
        plan->measure = endless ? MEASURE_STEADY : MEASURE_WHOLE;
        return true;
    }
    plan->is_one_run = plan->measure == MEASURE_WHOLE;
    return plan->is_one_run ||
           (plan->concurrency > 0 &&
            request_plan_count(plan, 0) >= FEWEST_STEADY_ROUNDS * plan->concurrency) ||
           BAD_SOURCE(err, source,
                      "a steady measure needs a concurrency, and %d requests for each client; "
                      "give those, or remove measure",
                      FEWEST_STEADY_ROUNDS);
}

static bool check_size(Source source, const RequestPlan *plan, Error *err) {
    const double most_output_tokens = 2e9;
    double tokens = request_plan_count(plan, 0) * plan->output.mean;
    return tokens <= most_output_tokens ||
           BAD_SOURCE(err, source,
                      "that is %.0f output tokens in all, and %.0f is the limit; lower count, "
                      "duration or output_tokens",
                      tokens, most_output_tokens);
}

bool request_plan_complete(Memo *memo, Source source, bool encoder, RequestPlan *plan, Error *err) {
    Arena *arena = memo->arena;
    if (!check_keys(source, plan, err) ||
        !read_lengths(arena, plan->input_source, 512, 1, &plan->input, err) ||
        !read_lengths(arena, plan->output_source, encoder ? 1 : 128, !encoder, &plan->output,
                      err) ||
        (plan->trace_path && !read_trace(memo, source, encoder, plan, err)))
        return false;
    if (encoder && plan->output.max > 1)
        return BAD_SOURCE(err, plan->output_source,
                          "an encoder gives one result and generates nothing; set it to 1");
    if (plan->shared_prefix_tokens > plan->input.max)
        return BAD_SOURCE(err, source, "shared_prefix_tokens is part of input_tokens; lower it");
    return check_arrivals(source, plan, err) && settle_measure(source, plan, err) &&
           check_size(source, plan, err);
}

int request_plan_count(const RequestPlan *plan, double settle_s) {
    enum { FEWEST = 1000, MOST = 200000, ROUNDS = 10 };
    if (plan->count > 0)
        return (int)plan->count;
    if (plan->duration_s > 0)
        return (int)ceil(plan->rate_per_s * plan->duration_s);
    if (plan->trace_path)
        return (int)plan->trace.rows.count;
    if (plan->concurrency > 0)
        return (int)fmin((double)ROUNDS * plan->concurrency, MAX_REQUESTS);
    return (int)fmin(fmax(plan->rate_per_s * fmax(settle_s, 60), FEWEST), MOST);
}

static int draw_length(const Lengths *lengths, uint64_t key) {
    if (lengths->stddev == 0)
        return (int)round(lengths->mean);
    double unit = random_unit_of(key);
    double tokens = lengths->min - 0.5 + unit * (lengths->max - lengths->min + 1);
    if (lengths->distribution == SPREAD_EXPONENTIAL) {
        tokens = -lengths->mean * log(unit);
    } else if (lengths->distribution == SPREAD_NORMAL) {
        tokens = lengths->mean + lengths->stddev * normal_quantile(unit);
    } else if (lengths->distribution == SPREAD_LOGNORMAL) {
        double variance = log1p(pow(lengths->stddev / lengths->mean, 2));
        tokens = lengths->mean * exp(sqrt(variance) * normal_quantile(unit) - variance / 2);
    }
    return (int)fmin(fmax(round(tokens), lengths->min), lengths->max);
}

static void draw_shapes(Arena *arena, const RequestPlan *plan, uint64_t seed, RequestShape *shapes,
                        int count) {
    uint64_t *prefixes = ARENA_ARRAY(arena, uint64_t, plan->prefix_groups);
    for (int group = 0; group < plan->prefix_groups; group++)
        prefixes[group] = (uint64_t)group;
    for (int i = 0; i < count; i++) {
        uint64_t key = random_mix(seed, (uint64_t)i);
        int input = draw_length(&plan->input, random_mix(key, 0));
        shapes[i] = (RequestShape){
            .input_tokens = input,
            .output_tokens = draw_length(&plan->output, random_mix(key, 1)),
            .block_count = plan->shared_prefix_tokens > 0 && input >= plan->shared_prefix_tokens,
            .block_tokens = plan->shared_prefix_tokens,
            .blocks = &prefixes[random_mix(key, 2) % (uint64_t)plan->prefix_groups]};
    }
}

/* A trace that is too short repeats, with prefixes that are new each time. */
static void copy_trace(Arena *arena, const RequestPlan *plan, RequestShape *shapes, int count) {
    int length = (int)plan->trace.rows.count;
    double own_rate = trace_rate_per_s(&plan->trace);
    for (int i = 0; i < count; i++) {
        int round = i / length;
        RequestShape *shape = &shapes[i];
        *shape = plan->trace.rows.items[i % length];
        shape->arrival_s = own_rate > 0 && plan->rate_per_s > 0
                               ? (shape->arrival_s * own_rate + round * length) / plan->rate_per_s
                               : 0;
        if (round == 0 || shape->block_count == 0)
            continue;
        uint64_t *blocks = ARENA_ARRAY(arena, uint64_t, shape->block_count);
        for (int block = 0; block < shape->block_count; block++)
            blocks[block] = random_mix(shape->blocks[block], (uint64_t)round);
        shape->blocks = blocks;
    }
}

/* Bursts of geometric size come as a Poisson process. The gaps are then stretched to give exactly
 * the rate, so that a short run is not taken for a lighter or a heavier load. */
static void draw_arrivals(const RequestPlan *plan, uint64_t seed, RequestShape *shapes, int count) {
    double variance = plan->arrivals == ARRIVALS_BURSTY ? pow(plan->burstiness, 2) : 1;
    double same_burst = (variance - 1) / (variance + 1);
    Random random = {.seed = random_mix(seed, UINT64_MAX - 1)};
    double clock = 0;
    for (int i = 1; i < count; i++) {
        double gap = plan->arrivals == ARRIVALS_EVEN ? 1 : random_exponential(&random, 1);
        clock += random_unit(&random) < same_burst ? 0 : gap;
        shapes[i].arrival_s = clock;
    }
    for (int i = 1; i < count && clock > 0; i++)
        shapes[i].arrival_s *= (count - 1) / plan->rate_per_s / clock;
}

RequestShape *requests_draw(Arena *arena, const RequestPlan *plan, int count, uint64_t seed) {
    RequestShape *shapes = ARENA_ARRAY(arena, RequestShape, count);
    if (plan->trace_path)
        copy_trace(arena, plan, shapes, count);
    else
        draw_shapes(arena, plan, seed, shapes, count);
    if (plan->rate_per_s > 0 && !(plan->trace_path && trace_rate_per_s(&plan->trace) > 0))
        draw_arrivals(plan, seed, shapes, count);
    return shapes;
}
