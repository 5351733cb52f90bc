#include "handoff/turn.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "client/command.h"

#define TAG "handoff"
/* In the user's home: the prompt, the agent's output, and its exit status once it has one. */
#define STATE ".paddock-handoff"
#define MAX_LOGIN_LEN MIB

static int read_login(const struct agent *agent, struct arena *arena, struct turn *turn,
                      struct error *err)
{
    const char *path = arena_printf(arena, "%s/%s", agent_home(agent, arena), agent->login_file);
    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, MAX_LOGIN_LEN, &text, err) < 0)
        return error_wrap(err, "%s keeps no sign-in in a file, so name a variable", agent->title);
    turn->login = arena_strdup(arena, buffer_text(&text));
    return 0;
}

static int read_variable(const struct agent *agent, const char *name, struct arena *arena,
                         struct turn *turn, struct error *err)
{
    auto_buffer struct buffer known = { 0 };
    const struct credential *credential = agent->credentials;
    for (; credential->name && !text_equal(credential->name, name); credential++)
        buffer_printf(&known, "%s, ", credential->name);
    /* What was given may be the secret itself, and so is not repeated. */
    if (!credential->name)
        return error_set(err, ERR_INVALID, "for %s, --credential is one of these names: %sor login",
                         agent->title, known.data);
    const char *value = getenv(name);
    if (text_is_empty(value))
        return error_set(err, ERR_INVALID, "--credential names %s, which is not set", name);
    turn->env.items[turn->env.count++] =
        arena_printf(arena, "%s=%s", credential->variable ?: name, value);
    return 0;
}

int turn_prepare(const struct agent *agent, const struct turn_options *options, struct arena *arena,
                 struct turn *out, struct error *err)
{
    *out = (struct turn){ .model_url = options->model_url ?: "" };
    out->env.items = ARENA_NEW(arena, const char *, options->env.count + 1);
    for (; out->env.count < options->env.count; out->env.count++)
        out->env.items[out->env.count] = options->env.items[out->env.count];
    auto_json json_t *trial = json_object();
    if (json_put_pairs(trial, "envs", &out->env, "--env", err) < 0)
        return -1;
    if (!options->credential)
        return 0;
    return text_equal(options->credential, "login")
               ? read_login(agent, arena, out, err)
               : read_variable(agent, options->credential, arena, out, err);
}

/* `*pid` is 0 if the agent is not at work. */
static int find_pid(const struct remote *remote, int *pid, struct error *err)
{
    auto_json json_t *request = json_object();
    auto_json json_t *reply = NULL;
    if (envd_call(&remote->envd, "/process.Process/List", request, &reply, err) < 0)
        return -1;
    size_t index;
    json_t *process;
    *pid = 0;
    json_array_foreach (json_object_get(reply, "processes"), index, process) {
        if (text_equal(json_text_at(process, "tag"), TAG))
            *pid = (int)json_integer_value(json_object_get(process, "pid"));
    }
    return 0;
}

static int write_text(const struct remote *remote, const char *path, const char *text,
                      struct error *err)
{
    auto_buffer struct buffer content = { 0 };
    buffer_puts(&content, text);
    return remote_write(remote, path, &content, err);
}

int turn_start(const struct remote *remote, const struct turn *turn, const char *prompt,
               struct error *err)
{
    static const char runner[] = "state=$HOME/" STATE
                                 "; rm -f \"$state/status\"\n"
                                 "sh -c \"$@\" <\"$state/prompt\" >>\"$state/log\" 2>&1\n"
                                 "echo $? >\"$state/status\"";

    const struct agent *agent = remote->agent;
    auto_arena struct arena arena = { 0 };
    int pid;
    if (find_pid(remote, &pid, err) < 0)
        return -1;
    if (pid)
        return error_set(err, ERR_CONFLICT, "%s is still at work: see 'paddock handoff attach %s'",
                         agent->title, remote->name);
    const char *login_path = arena_printf(&arena, "%s/%s", agent->home, agent->login_file);
    if ((turn->login && write_text(remote, login_path, turn->login, err) < 0) ||
        write_text(remote, STATE "/log", "", err) < 0 ||
        write_text(remote, STATE "/prompt", prompt, err) < 0)
        return -1;

    auto_buffer struct buffer unwanted = { 0 };
    const struct command command = {
        .envd = &remote->envd,
        .argv = (const char *[]){ "sh", "-c", runner, "sh", agent->resume, "sh",
                                  remote->conversation_id, turn->model_url, NULL },
        .cwd = arena_printf(&arena, "%s%s", remote->top, remote->within),
        .env = turn->env,
        .input = -1,
        .out.buffer = &unwanted,
        .errors.buffer = &unwanted,
        .tag = TAG,
        .is_detached = true,
    };
    return command_run(&command, &(int){ 0 }, err);
}

int turn_follow(const struct remote *remote, int patience_s, const struct audience *audience,
                int *status, struct error *err)
{
    /* Its stderr is the status, or `-` while there is none yet, or else why there is none. */
    static const char script[] =
        "cd ~/" STATE
        " || exit\n"
        "if [ $1 = 0 ]; then cat log; else timeout --foreground $2 tail -n +1 -s 0.2 -f --pid=$1 "
        "log; fi\n"
        "case $? in 0) cat status >&2 || : ;; 124) echo - >&2 ;; *) exit 1 ;; esac";

    int pid, own_status;
    if (find_pid(remote, &pid, err) < 0)
        return -1;
    auto_free char *pid_text = xasprintf("%d", pid);
    auto_free char *patience_text = xasprintf("%d", patience_s);
    auto_buffer struct buffer verdict = { 0 };
    struct narrator narrator = { remote->agent, audience };
    const struct command command = {
        .envd = &remote->envd,
        .argv = (const char *[]){ "sh", "-c", script, "sh", pid_text, patience_text, NULL },
        .input = -1,
        .out = { .sink = narrator_read, .context = &narrator },
        .errors.buffer = &verdict,
    };
    int result = command_run(&command, &own_status, err);
    buffer_release(&narrator.pending);
    if (result < 0)
        return -1;
    if (own_status > EXIT_BY_SIGNAL)
        return error_set(err, ERR_CANCELLED, "no longer attached; the agent was not disturbed");

    const char *word = verdict.data ? text_trim(verdict.data) : "";
    int64_t number = TURN_UNDER_WAY;
    if (own_status || (!text_equal(word, "-") && !text_to_int(word, &number)))
        return error_set(err, ERR_CONFLICT, "the agent's turn was cut short: %s", word);
    *status = (int)number;
    return 0;
}
