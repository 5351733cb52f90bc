/* process.Process, but for the calls that write to a process: see input.c. */
#include <signal.h>

#include "base/text.h"
#include "core/field_json.h"
#include "envd/connect.h"
#include "envd/job_events.h"
#include "envd/routes.h"
#include "envd/selector.h"

#define MAX_ARGUMENTS 4096
#define MAX_START_BODY (3 * MIB)

struct process_args {
    struct selector selector;
    const char *program, *cwd, *tag;
    struct texts arguments;
    struct pairs env;
    struct maybe_bool open_input;
    struct maybe_int columns, rows;
    struct maybe_int signal;
};

#define AT(member) offsetof(struct process_args, member)
#define PROCESS_ACTION(name, summary, ...)                                                         \
    {                                                                                              \
        name, summary, SCOPE_EXEC, (const struct field[]){ __VA_ARGS__, { 0 } },                   \
            sizeof(struct process_args)                                                            \
    }

static const struct field size_fields[] = {
    { "cols", FIELD_INT, AT(columns), .max = UINT16_MAX },
    { "rows", FIELD_INT, AT(rows), .max = UINT16_MAX },
    { 0 },
};

static const struct field pty_fields[] = { { "size", FIELD_OBJECT, .members = size_fields },
                                           { 0 } };

static const struct field config_fields[] = {
    { "cmd", FIELD_TEXT, AT(program) },
    { "args", FIELD_LIST, AT(arguments), .max = MAX_ARGUMENTS },
    { "envs", FIELD_MAP, AT(env), .max = MIB },
    { "cwd", FIELD_TEXT, AT(cwd) },
    { 0 },
};

static const struct action start_action = PROCESS_ACTION(
    "command.start", "Run a command.", { "process", FIELD_OBJECT, .members = config_fields },
    { "pty", FIELD_OBJECT, .members = pty_fields }, { "tag", FIELD_TEXT, AT(tag) },
    { "stdin", FIELD_BOOL, AT(open_input) });
static const struct action attach_action =
    PROCESS_ACTION("command.attach", "Follow a command.", SELECTOR_FIELD);
static const struct action resize_action =
    PROCESS_ACTION("command.resize", "Resize a command's terminal.", SELECTOR_FIELD,
                   { "pty", FIELD_OBJECT, .members = pty_fields });
static const struct action signal_action =
    PROCESS_ACTION("command.signal", "Signal a command.", SELECTOR_FIELD,
                   { "signal", FIELD_INT, AT(signal), .min = 1, .max = NSIG - 1 });
static const struct action list_action = { "command.list", "List running commands.", SCOPE_EXEC };

static struct terminal_size size_of(const struct process_args *args)
{
    return (struct terminal_size){ args->columns.value, args->rows.value };
}

static struct texts argv_of(struct arena *arena, const struct process_args *args)
{
    struct texts argv = { ARENA_NEW(arena, const char *, args->arguments.count + 1) };
    argv.items[argv.count++] = args->program;
    for (size_t i = 0; i < args->arguments.count; i++)
        argv.items[argv.count++] = args->arguments.items[i];
    return argv;
}

static int handle_start(struct request *req, void *decoded, struct error *err)
{
    const struct process_args *args = decoded;
    int64_t timeout_ms;
    const json_t *message = connect_decode_opening(req, err);
    if (!message || connect_timeout_ms(req, &timeout_ms, err) < 0)
        return -1;

    struct command command = {
        .argv = argv_of(&req->arena, args),
        .env = args->env,
        .user = envd_user(req),
        .cwd = args->cwd,
        .tag = args->tag,
        .has_terminal = json_is_object(json_object_get(message, "pty")), /* even if empty */
        .size = size_of(args),
        .open_input = VALUE_OR(args->open_input, true),
        .timeout_ms = timeout_ms,
    };
    struct attachment *attachment = command_start(&req->call, envd_sandbox(req), &command, err);
    return attachment ? job_events_reply_started(req, attachment) : -1;
}

static int handle_connect(struct request *req, void *selector, struct error *err)
{
    struct job_ref job;
    int64_t timeout_ms;
    if (!connect_decode_opening(req, err) || selector_resolve(selector, &job, err) < 0 ||
        connect_timeout_ms(req, &timeout_ms, err) < 0)
        return -1;

    struct attach_options options = { .from_now = true, .follow = true };
    struct attachment *attachment =
        command_attach(&req->call, envd_sandbox(req), job, options, err);
    return attachment ? job_events_reply_attached(req, attachment, timeout_ms) : -1;
}

static json_t *config_json(const Guest__Command *command)
{
    json_t *arguments = json_array(), *env = json_object();
    for (size_t i = 1; i < command->n_argv; i++)
        json_array_append_new(arguments, json_of_text(command->argv[i]));
    for (size_t i = 0; i < command->n_env; i++) {
        const char *name = command->env[i], *equals = strchr(name, '=');
        if (equals)
            json_object_setn_new(env, name, equals - name, json_of_text(equals + 1));
    }
    return json_pack("{so so so so*}", "cmd", json_of_text(command->n_argv ? *command->argv : ""),
                     "args", arguments, "envs", env, "cwd",
                     *command->cwd ? json_of_text(command->cwd) : NULL);
}

static int handle_list(struct request *req, UNUSED void *args, struct error *err)
{
    struct job_list jobs;
    if (command_list(&req->call, envd_sandbox(req), false, &jobs, err) < 0)
        return -1;

    json_t *processes = json_array();
    for (size_t i = 0; i < jobs.count; i++) {
        const Guest__Job *job = jobs.items[i];
        json_array_append_new(processes, json_pack("{so* sI so*}", "config",
                                                   job->command ? config_json(job->command) : NULL,
                                                   "pid", (json_int_t)job->pid, "tag",
                                                   *job->tag ? json_of_text(job->tag) : NULL));
    }
    return reply_json(req, 200, json_pack("{so}", "processes", processes));
}

static int handle_update(struct request *req, void *decoded, struct error *err)
{
    const struct process_args *args = decoded;
    struct job_ref job;
    if (selector_resolve(&args->selector, &job, err) < 0)
        return -1;
    if (!args->columns.set && !args->rows.set)
        return error_set(err, ERR_INVALID, "pty.size is required");
    if (command_resize(&req->call, envd_sandbox(req), job, size_of(args), err) < 0)
        return -1;
    return connect_reply_empty(req);
}

/* An enum comes by number or by name. Any signal will do, though the SDKs know only two. */
static int decode_signal(struct request *req, struct error *err)
{
    json_t *body = json_parse(&req->arena, (struct bytes){ req->body.data, req->body.len }, err);
    if (!body)
        return -1;
    const json_t *signal = json_object_get(body, "signal");
    const char *name = json_string_value(signal);
    int number = 1;
    while (name && number < NSIG &&
           !text_equal(text_after(name, "SIGNAL_SIG"), sigabbrev_np(number)))
        number++;
    if (number == NSIG || (!name && !json_is_integer(signal)))
        return error_set(err, ERR_INVALID, "signal must be a number or a name like SIGNAL_SIGTERM");
    if (name)
        json_object_set_new(body, "signal", json_integer(number));
    return fields_decode(signal_action.fields, body, FOR_REST, &req->arena, req->args, err);
}

static int handle_signal(struct request *req, void *decoded, struct error *err)
{
    const struct process_args *args = decoded;
    struct job_ref job;
    if (decode_signal(req, err) < 0 || selector_resolve(&args->selector, &job, err) < 0 ||
        command_signal(&req->call, envd_sandbox(req), job, (int)args->signal.value, err) < 0)
        return -1;
    return connect_reply_empty(req);
}

const struct route process_routes[] = {
    { "POST", "/process.Process/Start", &start_action, handle_start, 200, BODY_WHOLE,
      MAX_START_BODY },
    { "POST", "/process.Process/Connect", &attach_action, handle_connect, 200, BODY_WHOLE },
    { "POST", "/process.Process/List", &list_action, handle_list, 200 },
    { "POST", "/process.Process/Update", &resize_action, handle_update, 200 },
    { "POST", "/process.Process/SendSignal", &signal_action, handle_signal, 200, BODY_WHOLE },
    { 0 },
};
