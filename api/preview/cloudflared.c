#include "preview/cloudflared.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define QUICK_DOMAIN ".trycloudflare.com"

/* Our own variables hold secrets. It takes its settings from TUNNEL_*. */
static char **choose_environment(struct arena *arena)
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **chosen = ARENA_NEW(arena, char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        if (text_after(environ[i], "PATH=") || text_after(environ[i], "TUNNEL_"))
            chosen[kept++] = environ[i];
    }
    return chosen;
}

static _Noreturn void become(const char *const *argv, char **env, int output, pid_t parent)
{
    static const char complaint[] = "the program that --cloudflared names cannot be run\n";
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && setsid() >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
        execvpe(argv[0], (char *const *)argv, env);
    _exit(write(output, complaint, sizeof complaint - 1) < 0 ? 126 : 127);
}

int cloudflared_start(struct cloudflared *process, const struct api_settings *settings,
                      const char *slug, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char *argv[] = { settings->cloudflared,
                           "tunnel",
                           "--no-autoupdate",
                           "--url",
                           arena_printf(&arena, "http://%s", settings->listen),
                           "--http-host-header",
                           arena_printf(&arena, "%s.%s", slug, settings->domain),
                           NULL };
    char **env = choose_environment(&arena);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, "start cloudflared");
    auto_fd int ours = ends[0];
    auto_fd int theirs = ends[1];
    if (fd_set_nonblocking(ours, true, err) < 0)
        return -1;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become(argv, env, theirs, parent);
    if (pid < 0)
        return error_system(err, "start cloudflared");
    *process = (struct cloudflared){ pid, fd_take(&ours) };
    return 0;
}

/* It prints the URL alone in a box. Its errors name api.trycloudflare.com, with a path. */
static void take_line(struct cloudflared *process, char *line)
{
    char *url = strstr(line, "https://");
    auto_buffer struct buffer words = { 0 };
    utf8_repair(&words, line, strlen(line));
    size_t len =
        utf8_whole_len(buffer_text(&words), MIN(words.len, sizeof process->last_words - 1));
    if (len > 0)
        text_copy(process->last_words, len + 1, words.data);
    if (!url || *process->url)
        return;

    char *host = url + strlen("https://");
    char *end = host + strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789.-");
    bool stands_alone = *end == ' ' || !*end;
    *end = '\0';
    if (stands_alone && text_ends_with(host, QUICK_DOMAIN) && strlen(url) < sizeof process->url)
        text_copy(process->url, sizeof process->url, url);
}

bool cloudflared_listen(struct cloudflared *process)
{
    char data[4096];
    ssize_t got = read(process->output, data, sizeof data);
    for (ssize_t i = 0; i < got; i++) {
        if (data[i] == '\n') {
            process->line[process->line_len] = '\0';
            process->line_len = 0;
            take_line(process, process->line);
        } else if (process->line_len < sizeof process->line - 1) {
            process->line[process->line_len++] = data[i];
        }
    }
    return got > 0 || (got < 0 && errno == EAGAIN);
}

/* Asked nicely, it would go on relaying for half a minute. */
void cloudflared_stop(struct cloudflared *process)
{
    if (!process->pid)
        return;
    kill(process->pid, SIGKILL);
    kill(-process->pid, SIGKILL);
    waitpid(process->pid, NULL, 0);
    fd_release(&process->output);
    process->pid = 0;
    process->url[0] = '\0';
}
