/* What goes into a simulated fleet, and what comes out. */
#pragma once

#include "sim/graph/graph.h"
#include "workloads/serving/fleet/histogram.h"
#include "workloads/serving/memory.h"
#include "workloads/serving/pass/iteration.h"

enum { LONGEST_RUN = 1024, MOST_SPANS = 20000, SPANNED_REPLICAS = 4 };

typedef struct {
    const ServingWorkload *workload;
    const Device *device; /* the one with the least memory */
    int gpus;
    ReplicaCounts replicas; /* either pool alone acts as if the other were free */
    ServingMemory prefill_memory, decode_memory;
    StageLinks prefill_links, decode_links;
    double contiguous_tokens;     /* what a contiguous cache gives each request */
    const RequestShape *requests; /* all of which fit */
    int request_count;
    int concurrency;
    bool steady; /* the clients are out of step, and their start and their drain are not measured */
    bool stops_once_missed; /* no request arrives once the targets can no longer be met */
    uint64_t seed;
    bool with_spans; /* of the first few replicas of each pool */
    int longest_run; /* the most decode iterations that may run as one program */
    /* For a probe of capacity, when above 0: the requests admitted when it starts and stops. */
    int probe_from, probe_to;
} FleetSetup;

typedef struct {
    double gpu_s; /* spent in its iterations */
    double tokens;
} PhaseWork;

/* One batch on one stage. */
typedef struct {
    int rank; /* the stage's first */
    int stage;
    Phase phase;
    int requests, iterations;
    double start_s, end_s;
} BatchSpan;

typedef struct {
    double end_s;
    int completed;
    int called_off; /* requests that never came: see stops_once_missed */
    /* From here to `tpot`, of the measured requests alone. */
    int within_targets;
    double measured_tokens; /* of their answers */
    Histogram ttft, itl, e2e;
    Histogram tpot; /* each request's mean time between tokens */
    double output_tokens;
    double stay_s; /* from arrival to the last token, over all requests */
    /* Sums of each replica's rate up to its own last answer; 0 unless all are busy until then. */
    double busy_requests_per_s, busy_tokens_per_s;
    double cached_prompt_tokens;
    double loaded_prompt_tokens; /* those of them that came from the host */
    double loaded_bytes;         /* from the host to one GPU, over all replicas */
    PhaseWork prefill, decode;
    double waited_s;       /* in queues, over all requests */
    double early_waited_s; /* of the first third of them */
    double late_waited_s;  /* of the last third */
    double handover_s;     /* in KV transfers */
    double handover_bytes;
    double stage_transfer_gpu_s;
    double batch_s;         /* of batches in flight, over all replicas */
    double request_batch_s; /* the same, times their requests */
    double cache_short_s;   /* the same, while the cache held back a request */
    double cache_s;         /* the same, outside a prefill pool */
    double cache_byte_s;    /* that, times one GPU's cache in use */
    double peak_cache_bytes;
    double launch_bound_s; /* of batch_s: in stages that waited for their launches */
    int peak_batch;
    int preemptions;
    double progress; /* requests served, with fractions of those under way */
    double probe_requests_per_s;
    LIST(BatchSpan) spans;
} FleetTotals;
