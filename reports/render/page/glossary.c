#include <ctype.h>
#include <string.h>

#include "reports/render/page/parts.h"

/* The page goes to people who have never run prerun, so it explains its terms. */
static const struct {
    const char *term;
    const char *meaning;
} terms[] = {
    {"Efficiency", "work done by each GPU, as a share of that at the first GPU count"},
    {"90% band", "the range that a real run should fall in nine times in ten"},
    {"knee", "the point past which adding more gives markedly less"},
    {"Knee here", "the chance that the knee is in this row"},
    {"5%, 95%", "the ends of the 90% band: a real run should fall between them nine times in ten"},
    {"headroom", "the memory that stays free on the fullest GPU"},
    {"MFU", "the model's useful arithmetic, as a share of the GPUs' peak"},
    {"PUE", "the power at the meter over that of the computers; the rest is cooling and losses"},
    {"Goodput", "the share of the time that failures and checkpoints leave for useful work"},
    {"best layout",
     "the way of splitting the model and the batch among the GPUs that runs fastest"},
    {"dp", "copies of the model, which share the batch"},
    {"tp", "GPUs that split each layer"},
    {"pp", "stages of layers, each on GPUs of its own"},
    {"vpp", "separate runs of layers that each stage holds"},
    {"cp", "GPUs that split each sequence"},
    {"ep", "GPUs that share out the experts"},
    {"ZeRO",
     "copies of the model split its optimizer (1), its gradients too (2) and its weights too (3)"},
    {"rank", "one GPU of the job, by its number"},
    {"critical path", "the chain of work that sets the time of the step"},
    {"exposed communication", "communication with no computation beside it"},
    {"Algbw", "the size of the data over the time"},
    {"Busbw", "what nccl-tests calls bus bandwidth: the rate that each GPU's link must carry"},
    {"Bisection", "the rate at which one half of the GPUs can send to the other half"},
    {"scale_up", "the fast links inside a server or a rack, such as NVLink"},
    {"NVLink domain", "GPUs joined by their own fast links: one server, or a whole NVL72 rack"},
    {"TTFT", "the wait for a request's first token"},
    {"ITL", "the time between one token and the next"},
    {"p90", "the value that 90% stay within, and likewise for other numbers"},
    {"prefill", "reading a request's prompt, which gives its first token"},
    {"decode", "writing the rest of the answer, a token at a time"},
    {"KV cache", "what a GPU remembers of each request under way"},
    {"data_parallel", "waiting for copies of the model to exchange gradients and weights"},
    {"tensor_parallel", "waiting for GPUs that split a layer to exchange their parts"},
    {"context_parallel", "waiting for GPUs that split a sequence to exchange their parts"},
    {"expert_parallel", "waiting for tokens to travel to their experts and back"},
    {"pipeline_transfer", "waiting for results to pass from one stage of layers to the next"},
    {"pipeline_bubble", "stages of layers standing idle while the pipeline fills and drains"},
    {"stage_imbalance", "waiting for the stage that has the most to compute"},
    {"data_loader", "waiting for input data"},
    {"contention", "time lost because transfers share the network's links"},
    {"straggler", "time lost to the slowest GPUs"},
    {"garbage_collection", "time lost while a host stops to free memory"},
};

/* The words that a reader sees, in lower case, each between spaces. */
static const char *plain_words(Arena *arena, const char *markup) {
    char *words = arena_alloc(arena, strlen(markup) + 3, 1), *end = words;
    *end++ = ' ';
    for (bool in_tag = false; *markup; markup++) {
        in_tag = *markup == '<' || (in_tag && *markup != '>');
        if (!in_tag && (isalnum((unsigned char)*markup) || *markup == '_'))
            *end++ = (char)tolower((unsigned char)*markup);
        else if (end[-1] != ' ')
            *end++ = ' ';
    }
    if (end[-1] != ' ')
        *end = ' ';
    return words;
}

void page_add_glossary(Text *page, size_t start) {
    const char *words = plain_words(page->arena, text_chars(page) + start);
    Text rows = {.arena = page->arena};
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        if (strstr(words, plain_words(page->arena, terms[i].term)))
            text_printf(&rows, "<dt>%s</dt><dd>%s</dd>\n", terms[i].term, terms[i].meaning);
    if (rows.length > 0)
        text_printf(page, "<section class=\"terms\"><h2>Terms</h2><dl>\n%s</dl></section>\n",
                    text_chars(&rows));
}
