/* A Kubernetes manifest as the script that its containers amount to. Whatever names an image
 * is one, so any kind of job or deployment will do. Rules: "Define a Command and Arguments for a
 * Container" in Kubernetes' manual. */
#include "workloads/import/kubernetes.h"

#include <string.h>

#include "base/files/path.h"
#include "base/json/yaml.h"

enum { MAX_VALUES = 100000 }; /* aliases let a short file hold many */

static const char name_letters[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

static bool has_line(const char *text, const char *start) {
    for (const char *at = text; (at = strstr(at, start)); at++)
        if (at == text || at[-1] == '\n')
            return true;
    return false;
}

bool manifest_recognise(const char *text) {
    return has_line(text, "apiVersion:") && has_line(text, "kind:") &&
           !text_starts_with(text, "#!");
}

static bool defines(const cJSON *container, const char *name) {
    const cJSON *variable;
    cJSON_ArrayForEach (variable, json_at(container, "env"))
        if (strcmp(json_text(variable, "name"), name) == 0)
            return true;
    return false;
}

/* Kubernetes fills in $(NAME). Outside a shell's text, ${NAME} is left for a tool such as envsubst,
 * and so stands for a variable that nothing sets. */
static void add_word(Text *script, const cJSON *container, const char *word, bool is_for_shell) {
    Arena *arena = script->arena;
    const char *plain = word;
    for (const char *at = word; (at = strchr(at, '$')); at++) {
        size_t length = at[1] ? strspn(at + 2, name_letters) : 0;
        if (length == 0)
            continue;
        const char *name = arena_text(arena, at + 2, length);
        bool is_filled =
            at[1] == '(' && at[2 + length] == ')' && (!is_for_shell || defines(container, name));
        if (!is_filled && (is_for_shell || at[1] != '{' || at[2 + length] != '}'))
            continue;
        if (at > plain)
            text_add_shell_word(script, arena_text(arena, plain, (size_t)(at - plain)));
        text_printf(script, "\"${%s}\"", name);
        plain = at + length + strlen("$()");
    }
    if (*plain || plain == word)
        text_add_shell_word(script, plain);
}

static void add_environment(Text *script, const cJSON *container) {
    const cJSON *item;
    cJSON_ArrayForEach (item, json_at(container, "envFrom"))
        if (json_at(item, "configMapRef")) {
            text_add(script, "source 'the ConfigMap '");
            text_add_shell_word(script, json_text(item, "configMapRef.name"));
            text_add(script, "\n");
        }
    cJSON_ArrayForEach (item, json_at(container, "env")) {
        const char *name = json_text(item, "name");
        if (!*name || name[strspn(name, name_letters)])
            continue;
        text_printf(script, "export %s=", name);
        if (json_given(item, "value"))
            add_word(script, container, json_as_text(script->arena, json_at(item, "value")), false);
        else if (json_at(item, "valueFrom"))
            text_add(script, "$(kubectl get)");
        text_add(script, "\n");
    }
}

/* Without a command, the image's own program takes the arguments. */
static void add_container(Text *script, const cJSON *container) {
    text_add(script, "(\n");
    add_environment(script, container);
    if (!json_at(container, "command.0")) {
        text_add(script, "kubectl run ");
        text_add_shell_word(script, json_text(container, "image"));
    }
    const char *program = path_name(json_text(container, "command.0"));
    bool is_shell = strcmp(program, "sh") == 0 || strcmp(program, "bash") == 0;
    const cJSON *lists[] = {json_at(container, "command"), json_at(container, "args")}, *word;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        cJSON_ArrayForEach (word, lists[i]) {
            text_add(script, " ");
            add_word(script, container, json_as_text(script->arena, word), is_shell);
        }
    text_add(script, "\n)\n");
}

/* NAN for a count that is left to be filled in. */
static double count_at(const cJSON *object, const char *path, double fallback) {
    return json_given(object, path) ? json_given_number(object, path) : fallback;
}

/* A LeaderWorkerSet's size counts its leader, which may have a template of its own. */
static double copies_of(const cJSON *parent, const cJSON *child) {
    if (child->string && strcmp(child->string, "workerTemplate") == 0)
        return count_at(parent, "size", 1) - (json_at(parent, "leaderTemplate") != NULL);
    return count_at(parent, "replicas", 1) * count_at(parent, "parallelism", 1);
}

static void add_pods(Manifest *manifest, const cJSON *object, double pods) {
    const cJSON *item;
    manifest->values++;
    if (!cJSON_IsString(json_at(object, "image"))) {
        for (item = object->child; item; item = item->next)
            if (!item->string || strcmp(item->string, "initContainers") != 0)
                add_pods(manifest, item, pods * copies_of(object, item));
        return;
    }
    cJSON_ArrayForEach (item, json_at(object, "resources.limits"))
        if (item->string && text_ends_with(item->string, ".com/gpu"))
            manifest->gpus += pods * json_given_number(item, "");
    manifest->has_copies |= pods != 1;
    add_container(&manifest->script, object);
}

bool manifest_read(Arena *arena, const char *path, const char *text, Manifest *out, Error *err) {
    *out = (Manifest){.script.arena = arena};
    int number = 1;
    for (const char *end; *text; text = end + (*end != '\0'), number++) {
        end = strstr(text, "\n---");
        end = end ? end : text + strlen(text);
        cJSON *document;
        Error fault;
        if (!yaml_to_json(arena, arena_text(arena, text, (size_t)(end - text)), path, &document,
                          &fault))
            return BAD_INPUT(err, path, NULL,
                             "is a Kubernetes manifest, and its document %d has a fault on its %s: "
                             "%s. If it is a template, give what `helm template` makes of it",
                             number, fault.key, error_reason(&fault));
        add_pods(out, document, 1);
        if (out->values + out->script.length / 10 > MAX_VALUES)
            return BAD_INPUT(
                err, path, NULL,
                "is a Kubernetes manifest past the limit of about %d values; keep only the job",
                MAX_VALUES);
    }
    return true;
}
