#include "tests/support/web.h"

#include <glob.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/support/check.h"
#include "tests/support/paths.h"

int web_stop(WebServer *server) {
    int ending = 0;
    if (server->pid > 0 && kill(server->pid, SIGTERM) == 0)
        waitpid(server->pid, &ending, 0);
    server->pid = 0;
    return WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
}

static void stop_with_arena(void *server) {
    web_stop(server);
}

WebServer *web_start(Arena *arena, const char *folder, const char *time_limit) {
    WebServer *server = ARENA_NEW(arena, WebServer);
    int output[2];
    assert_int_equal(pipe(output), 0);
    *server = (WebServer){.arena = arena, .pid = fork()};
    if (server->pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(output[1], STDOUT_FILENO) >= 0 &&
            chdir(folder) == 0 && setenv("TMPDIR", folder, 1) == 0)
            execl(build_path(arena, "prerun"), "prerun", "ui", "--port", "0", "--time-limit",
                  time_limit, (char *)NULL);
        _exit(127);
    }
    arena_defer(arena, stop_with_arena, server);
    close(output[1]);
    char line[200] = "";
    assert_true(read(output[0], line, sizeof line - 1) > 0);
    close(output[0]);
    assert_contains(line, "http://127.0.0.1:");
    server->port = (int)strtol(strrchr(line, ':') + 1, NULL, 10);
    return server;
}

int web_send(const WebServer *server, const char *request) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)server->port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(send(fd, request, strlen(request), MSG_NOSIGNAL), strlen(request));
    return fd;
}

WebReply web_receive(const WebServer *server, int fd) {
    Text text = {.arena = server->arena};
    char part[4096];
    for (ssize_t length; (length = read(fd, part, sizeof part)) > 0;)
        text_add_bytes(&text, part, (size_t)length);
    close(fd);
    const char *reply = text_chars(&text), *gap = strstr(reply, "\r\n\r\n");
    if (!gap)
        fail_at(__FILE__, __LINE__, "\"%s\" is no HTTP reply", reply);
    return (WebReply){.status = (int)strtol(reply + strlen("HTTP/1.1 "), NULL, 10),
                      .headers = arena_text(server->arena, reply, (size_t)(gap - reply)),
                      .body = gap + strlen("\r\n\r\n")};
}

const char *web_question(const WebServer *server, const char *configuration) {
    return arena_printf(server->arena,
                        "POST /answer HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n"
                        "Origin: http://127.0.0.1:%d\r\nConnection: close\r\n"
                        "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                        server->port, server->port, strlen(configuration), configuration);
}

/* -1 for a process that has ended. Its stat line is "PID (NAME) STATE PARENT ...". */
static pid_t parent_of(pid_t pid) {
    char path[64], line[512] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    FILE *file = fopen(path, "r");
    if (!file)
        return -1;
    const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    return name_end && name_end[2] != 'Z' ? (pid_t)strtol(name_end + 3, NULL, 10) : -1;
}

bool process_is_alive(pid_t pid) {
    return parent_of(pid) >= 0;
}

pid_t child_of(pid_t parent) {
    glob_t processes;
    pid_t found = 0;
    assert_int_equal(glob("/proc/[0-9]*", 0, NULL, &processes), 0);
    for (size_t i = 0; i < processes.gl_pathc && !found; i++) {
        pid_t pid = (pid_t)strtol(processes.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        found = parent_of(pid) == parent ? pid : 0;
    }
    globfree(&processes);
    return found;
}
