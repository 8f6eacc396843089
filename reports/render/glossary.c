#include "reports/render/glossary.h"

#include <string.h>

static const struct {
    const char *term;
    const char *meaning;
} terms[] = {
    {"Efficiency", "work done by each GPU, as a share of that at the first GPU count"},
    {"90% band", "the range that a real run should fall in nine times in ten"},
    {"the knee", "the point past which adding more gives markedly less"},
    {"MFU", "the model's useful arithmetic, as a share of the GPUs' peak"},
    {"TTFT", "the wait for a request's first token"},
    {"ITL", "the time between one token and the next"},
    {"data_parallel", "waiting for copies of the model to exchange gradients and weights"},
    {"tensor_parallel", "waiting for GPUs that split a layer to exchange their parts"},
    {"context_parallel", "waiting for GPUs that split a sequence to exchange their parts"},
    {"expert_parallel", "waiting for tokens to travel to their experts and back"},
    {"pipeline_transfer", "waiting for results to pass from one stage of layers to the next"},
    {"pipeline_bubble", "stages of layers standing idle while the pipeline fills and drains"},
    {"stage_imbalance", "waiting for the stage that has the most work"},
    {"data_loader", "waiting for input data"},
    {"contention", "time lost because transfers share the network's links"},
    {"straggler", "time lost to the slowest GPUs"},
};

void page_add_glossary(Text *page) {
    Text rows = {.arena = page->arena};
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        if (strstr(text_chars(page), terms[i].term))
            text_printf(&rows, "<dt>%s</dt><dd>%s</dd>\n", terms[i].term, terms[i].meaning);
    if (rows.length > 0)
        text_printf(page, "<section class=\"terms\"><h2>Terms</h2><dl>\n%s</dl></section>\n",
                    text_chars(&rows));
}
