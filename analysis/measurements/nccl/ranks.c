#include "analysis/measurements/nccl/ranks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"

/* "#  Rank  0 Group  0 Pid 81063 on node0 device  0 [0x07] NVIDIA A100"; older ones have no group,
 * and the oldest no process. */
bool is_rank_line(const Words *words) {
    int at = words_find(words, 0, "Rank"), on = words_find(words, at + 1, "on");
    double rank = words_number(words, at + 1);
    return at >= 0 && rank >= 0 && rank < MAX_LISTED_RANKS && on > at && on + 1 < words->count &&
           words_find(words, 0, "NCCL") < 0 &&
           (words_find(words, at, "Pid") > at || words_find(words, on, "device") == on + 2);
}

/* Numbers keys in the order first seen. */
static int number_of(Map *numbers, Arena *arena, uint64_t key) {
    if (!map_get(numbers, key))
        map_put(numbers, arena, key,
                arena_copy(arena, &(int){(int)numbers->count}, 1, sizeof(int)));
    return *(int *)map_get(numbers, key);
}

/* Containers, and names cut at their first dot, give several hosts one name. NCCL takes no GPU
 * twice, so each repeat of a whole PCI address is on another. Old logs give only the bus. */
static uint64_t host_key(RankList *list, Arena *arena, const Words *words, int host_at) {
    uint64_t host = random_mix_text(0, words->items[host_at]);
    if (host_at + 3 >= words->count || !strchr(words->items[host_at + 3], ':'))
        return host;
    uint64_t gpu = random_mix_text(random_mix_text(host, words->items[host_at + 2]),
                                   words->items[host_at + 3]);
    if (!map_get(&list->gpu_uses, gpu))
        map_put(&list->gpu_uses, arena, gpu, ARENA_NEW(arena, int));
    return host + (uint64_t)(*(int *)map_get(&list->gpu_uses, gpu))++;
}

void rank_list_add(RankList *list, Arena *arena, const Words *words) {
    int at = words_find(words, 0, "Rank"), group_at = words_find(words, at, "Group");
    int host_at = words_find(words, at, "on") + 1, rank = (int)words_number(words, at + 1);
    double colour = group_at < 0 ? 0 : words_number(words, group_at + 1);
    if (!(fabs(colour) <= INT32_MAX))
        return;
    if (map_get(&list->seen, (uint64_t)rank)) {
        list->repeats = true;
        return;
    }
    map_put(&list->seen, arena, (uint64_t)rank, list);
    *LIST_PUSH(arena, &list->ranks) = (ListedRank){
        rank, (int)colour, number_of(&list->hosts, arena, host_key(list, arena, words, host_at))};
    if (list->device)
        return;
    Text device = {.arena = arena};
    for (int i = host_at + 4; i < words->count; i++)
        text_printf(&device, "%s%s", device.length ? " " : "", words->items[i]);
    list->device = text_chars(&device);
}

static int by_place(const void *left, const void *right) {
    const ListedRank *a = left, *b = right;
    return a->host != b->host ? a->host - b->host : a->rank - b->rank;
}

/* Of a list with lines cut out, only groups that go by rank modulo their number can be trusted. */
static const char *describe_part(const ListedRank *ranks, int count, NcclTest *test) {
    for (int i = 0; i < count; i++)
        if (ranks[i].colour >= test->groups && ranks[i].colour < MAX_LISTED_RANKS)
            test->groups = ranks[i].colour + 1;
    for (int i = 0; i < count; i++)
        if (ranks[i].colour != ranks[i].rank % test->groups)
            return "the test was split into groups, and some of its ranks are not listed; give "
                   "its whole output";
    return NULL;
}

/* NCCL_TESTS_SPLIT works on ranks, but what matters is where they ran, and a launcher may deal
 * ranks to hosts in turn. */
static const char *describe_groups(Arena *arena, ListedRank *ranks, int count, NcclTest *test) {
    qsort(ranks, (size_t)count, sizeof *ranks, by_place);
    Map groups = {0}, first_hosts = {0};
    for (int i = 0; i < count; i++) {
        ranks[i].colour = number_of(&groups, arena, (uint64_t)ranks[i].colour);
        if (ranks[i].colour == 0)
            number_of(&first_hosts, arena, (uint64_t)ranks[i].host);
    }
    test->groups = groups.count > 1 ? (int)groups.count : 1;
    test->gpus = count / test->groups;
    test->nodes = (int)first_hosts.count;
    while (test->groups > 1 && ranks[test->group_run].colour == 0)
        test->group_run++;
    bool is_regular = count % (test->groups * test->group_run) == 0;
    for (int i = 0; i < count; i++)
        is_regular &= ranks[i].colour == i / test->group_run % test->groups;
    return is_regular ? NULL
                      : "its groups differ in size or follow no single stride, which is not "
                        "simulated; split with MOD or DIV, or not at all";
}

const char *rank_list_describe(const RankList *list, Arena *arena, NcclTest *test) {
    int count = (int)list->ranks.count, highest = 0;
    test->groups = test->group_run = 1;
    test->device = list->device ? list->device : "";
    test->nodes = test->all_nodes = list->repeats ? 1 : (int)list->hosts.count;
    if (count == 0)
        return NULL;
    ListedRank *ranks = arena_copy(arena, list->ranks.items, list->ranks.count, sizeof *ranks);
    for (int i = 0; i < count; i++) {
        highest = ranks[i].rank > highest ? ranks[i].rank : highest;
        ranks[i].host = list->repeats ? 0 : ranks[i].host; /* a process has one host */
    }
    return highest < count ? describe_groups(arena, ranks, count, test)
                           : describe_part(ranks, count, test);
}
