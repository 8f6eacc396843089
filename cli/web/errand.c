#include "cli/web/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files/path.h"
#include "base/files/use.h"

/* The server limits its connections, and descriptors are dealt from the lowest up. */
enum { MOST_DESCRIPTORS = 512 };

typedef struct {
    ErrandWork work;
    void *context;
    const char *folder;
    int news_fd;
} Orders;

static int own_news_fd = -1;

/* A copy of a socket held here would keep its connection, or the port, open. */
static void close_sockets(void) {
    struct stat status;
    for (int fd = STDERR_FILENO + 1; fd < MOST_DESCRIPTORS; fd++)
        if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode))
            close(fd);
}

const char *errand_without_folder(Arena *arena, const char *text) {
    const char *folder = path_absolute(arena, "");
    Text plain = {.arena = arena};
    for (const char *at; *folder && (at = strstr(text, folder)); text = at + strlen(folder))
        text_add_bytes(&plain, text, (size_t)(at - text));
    text_add(&plain, text);
    return text_chars(&plain);
}

static const char *printed(Arena *arena, const cJSON *json) {
    return text_as_utf8(arena, errand_without_folder(arena, json_print(arena, json, false)));
}

void errand_tell(const cJSON *news) {
    Arena *arena = arena_new();
    const char *line = arena_printf(arena, "%s\n", printed(arena, news));
    write_all(own_news_fd, line, strlen(line));
    arena_free(arena);
}

/* The reply is the status, a space and the body. */
static bool run_orders(void *context, Text *reply, Error *err) {
    const Orders *orders = context;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    close_sockets();
    own_news_fd = orders->news_fd;
    if (chdir(orders->folder) != 0)
        return FAILED(err, "cannot enter %s: %s; start prerun ui again", orders->folder,
                      strerror(errno));
    inputs_confine();
    cJSON *body = json_new_object(reply->arena);
    unsigned status = orders->work(reply->arena, orders->context, body);
    text_printf(reply, "%u %s", status, printed(reply->arena, body));
    return true;
}

bool errand_start(ErrandWork work, void *context, const char *folder, Errand *out, Error *err) {
    int news[2];
    if (pipe(news) != 0)
        return FAILED(err, "cannot start a worker: %s", strerror(errno));
    fcntl(news[0], F_SETFL, O_NONBLOCK);
    out->news_fd = news[0];
    bool started =
        child_start(run_orders, &(Orders){work, context, folder, news[1]}, &out->child, err);
    close(news[1]);
    if (!started)
        close(news[0]);
    return started;
}

void errand_take_news(const Errand *errand, Text *lines) {
    char chunk[4096];
    for (ssize_t got; (got = read(errand->news_fd, chunk, sizeof chunk)) > 0;)
        text_add_bytes(lines, chunk, (size_t)got);
}

Reply errand_finish(Arena *arena, Errand *errand) {
    const char *text;
    char *body;
    Error err;
    close(errand->news_fd);
    if (!child_finish(arena, &errand->child, &text, &err))
        return reply_refusal(arena, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", err.message);
    unsigned status = (unsigned)strtoul(text, &body, 10);
    return (Reply){status, JSON_TYPE, body + 1};
}

void errand_abandon(Errand *errand) {
    close(errand->news_fd);
    child_abandon(&errand->child);
}
