#include "build/probe.h"

#include <stdio.h>

#include "base/fd.h"
#include "base/text.h"

#define PROBE_PATIENCE_MS 5000

static struct probe probe_of_ss(const char *command)
{
    struct probe probe = { 0 };
    char digits[6];
    int end = 0;
    sscanf(command, "[ -n \"$(ss -Htuln sport = :%5[0-9])\" ]%n", digits, &end);
    return end && !command[end] && text_to_port(digits, &probe.port) ? probe : (struct probe){ 0 };
}

static struct probe probe_of_curl(const char *command)
{
    static const char *const origins[] = { "http://localhost:", "http://127.0.0.1:",
                                           "http://0.0.0.0:" };
    struct probe probe = { 0 };
    char url[sizeof probe.path];
    int end = 0;
    sscanf(command, "curl -s -o /dev/null -w \"%%{http_code}\" %1023s | grep -q \"%3[0-9]\"%n", url,
           probe.status, &end);
    for (size_t i = 0; end && !command[end] && i < ARRAY_LEN(origins); i++) {
        const char *rest = text_after(url + (url[0] == '\''), origins[i]);
        if (!rest)
            continue;
        auto_free char *digits = xmemdup(rest, strcspn(rest, "/?'"));
        const char *path = rest + strlen(digits);
        path += *path == '/';
        snprintf(probe.path, sizeof probe.path, "/%.*s", (int)strcspn(path, "'"), path);
        if (text_to_port(digits, &probe.port))
            return probe;
    }
    return (struct probe){ 0 };
}

struct probe probe_of(const char *command)
{
    return command[0] == '[' ? probe_of_ss(command) : probe_of_curl(command);
}

bool probe_succeeds(const struct probe *probe, const struct console *console)
{
    struct error ignored;
    struct patience brief = { deadline_in(PROBE_PATIENCE_MS), console->patience.cancel_fd };
    auto_console struct console stream = CONSOLE_CLOSED;
    if (!probe->port || console_open(&stream, console->instance, brief, &ignored) < 0 ||
        console_dial(&stream, probe->port, &ignored) < 0)
        return false;
    if (!*probe->path)
        return true;

    char head[sizeof "HTTP/1.1 200"] = "";
    auto_free char *request =
        xasprintf("GET %s HTTP/1.1\r\nHost: localhost:%hu\r\nConnection: close\r\n\r\n",
                  probe->path, probe->port);
    return fd_write_all(stream.fd, request, strlen(request), brief.deadline, &ignored) == 0 &&
           fd_read_all(stream.fd, head, sizeof head - 1, brief.deadline, &ignored) == 0 &&
           text_ends_with(head, probe->status);
}
