#include "cli/output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "reports/render.h"
#include "reports/render/columns.h"

static const char *const file_flags[] = {"--html", "--csv", "--timeline", NULL};

static bool same_file(const char *a, const char *b) {
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool check_file(const Invocation *asked, const char *flag, const char *path, Error *err) {
    TextList words = invocation_words(asked);
    for (size_t i = 1; i < words.count; i++)
        if (same_file(path, words.items[i]))
            return BAD_INPUT(err, path, flag, "this command uses that file already; name another");
    for (const char *const *other = file_flags; strcmp(*other, flag) != 0; other++)
        if (flag_value(asked, *other) && strcmp(flag_value(asked, *other), path) == 0)
            return BAD_INPUT(err, path, flag, "%s writes that file already; name another", *other);
    bool is_csv = strcmp(flag, "--csv") == 0;
    if (path_is_folder(path) && !is_csv)
        return BAD_INPUT(err, path, flag, "is a folder; name a file");
    size_t length = strlen(path) - (is_csv && text_ends_with(path, "/"));
    const char *folder = path_beside(asked->arena, arena_text(asked->arena, path, length), ".");
    if (!path_exists(path) && access(folder, W_OK) != 0)
        return BAD_INPUT(err, path, flag,
                         "cannot be written: %s; name a file in a folder that you can "
                         "write to",
                         strerror(errno));
    return true;
}

bool output_check(const Invocation *asked, Error *err) {
    for (const char *const *flag = file_flags; *flag; flag++) {
        const char *path = flag_value(asked, *flag);
        if (path && strcmp(path, "-") == 0)
            return BAD_INPUT(err, NULL, *flag, "standard output has the report; name a file");
        if (path && !check_file(asked, *flag, path, err))
            return false;
    }
    return true;
}

static bool write_text(const char *path, const char *text, Error *err) {
    return file_write(path, text, strlen(text), err);
}

/* out.csv has the first table and out.NAME.csv each other; a folder has NAME.csv for all. */
static bool write_tables(Arena *arena, const char *path, CsvTables tables, Error *err) {
    struct stat status;
    if (text_ends_with(path, "/"))
        mkdir(path, 0777);
    bool folder = path_is_folder(path);
    bool device = !folder && stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    int stem = (int)strlen(path) - (text_ends_with(path, ".csv") ? (int)strlen(".csv") : 0);
    for (size_t i = 0; i < tables.count; i++) {
        const char *name = tables.items[i].name;
        const char *file = folder ? arena_printf(arena, "%s/%s.csv", path, name)
                           : i == 0 || device
                               ? path
                               : arena_printf(arena, "%.*s.%s.csv", stem, path, name);
        if (!write_text(file, tables.items[i].text, err))
            return false;
    }
    return true;
}

static const cJSON *find_timeline(const cJSON *json) {
    const cJSON *found = json_at(json, "timeline.tracks") ? json_at(json, "timeline") : NULL;
    for (const cJSON *child = json->child; child && !found; child = child->next)
        found = find_timeline(child);
    return found;
}

static void remove_timelines(cJSON *json) {
    if (json_at(json, "timeline.tracks"))
        cJSON_DeleteItemFromObjectCaseSensitive(json, "timeline");
    for (cJSON *child = json->child; child; child = child->next)
        remove_timelines(child);
}

static bool write_timeline(Arena *arena, const char *path, const cJSON *result, Error *err) {
    const cJSON *timeline = find_timeline(result);
    if (!json_at(timeline, "tracks.0"))
        return BAD_INPUT(err, NULL, "--timeline",
                         "this kind of result has no timeline; leave the option out");
    if (json_at(timeline, "note"))
        fprintf(stderr, "prerun: %s\n", json_text(timeline, "note"));
    return write_text(path, timeline_trace(arena, timeline), err);
}

static bool wants_colour(void) {
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

bool output_result(const Invocation *asked, const Invocation *answered, cJSON *result, Error *err) {
    Arena *arena = asked->arena;
    const char *html = flag_value(asked, "--html");
    const char *csv = flag_value(asked, "--csv");
    const char *timeline = flag_value(asked, "--timeline");
    bool is_shard = flag_value(asked, "--shard") != NULL;
    const Document *document = invocation_report(answered, result);
    if ((timeline && !write_timeline(arena, timeline, result, err)) ||
        (html && !write_text(html, document_html(document, invocation_line(answered)), err)))
        return false;
    remove_timelines(result);
    if (csv && !write_tables(arena, csv, document_csv(document, result), err))
        return false;
    if (flag_value(asked, "--json") || is_shard || !answered->command->report)
        return output_text(arena_printf(arena, "%s\n", json_print(arena, result, true)), err);
    return output_text(document_text(document, wants_colour()), err);
}

bool output_text(const char *text, Error *err) {
    if (fputs(text, stdout) != EOF && fflush(stdout) == 0)
        return true;
    if (errno == EPIPE)
        return FAILED(err, "%s", "");
    return FAILED(err, "standard output cannot be written: %s", strerror(errno));
}

/* Logs and scripts get the message on one line. */
void output_error(Arena *arena, const Error *err) {
    if (!*err->message)
        return;
    size_t width =
        isatty(STDERR_FILENO) ? TERMINAL_COLUMNS - strlen("prerun: ") : sizeof err->message;
    TextList lines = wrap_lines(arena, err->message, width);
    for (size_t i = 0; i < lines.count; i++)
        fprintf(stderr, "%-8s%s\n", i == 0 ? "prerun:" : "", lines.items[i]);
}
