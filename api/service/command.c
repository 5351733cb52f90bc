#include "service/command.h"

#include <ctype.h>

#include "base/encoding.h"
#include "base/id.h"
#include "base/text.h"
#include "service/attachment.h"
#include "service/name.h"

#define MAX_LISTED_JOBS 65536
#define MAX_LISTED_MIB 16 /* escaped, their command lines can grow sixfold */

/* ---- Starting ---- */

static struct pairs environment_of(struct arena *arena, const struct sandbox *sandbox,
                                   const Stored__Config *config)
{
    struct pairs env = { 0 };
    pairs_add(arena, &env, "E2B_SANDBOX", "true");
    pairs_add(arena, &env, "E2B_SANDBOX_ID", sandbox->id);
    pairs_add(arena, &env, "E2B_TEMPLATE_ID", sandbox->template_id);
    for (size_t i = 0; i < config->n_env; i++) {
        char *value = arena_strdup(arena, config->env[i]);
        const char *name = strsep(&value, "=");
        pairs_add(arena, &env, name, value ? value : "");
    }
    return env;
}

int command_environment(struct call *call, const struct sandbox *sandbox, struct pairs *out,
                        struct error *err)
{
    const Stored__Config *config = sandbox_config(call, sandbox, err);
    if (!config || call_audit(call, NULL, sandbox->id, NULL, err) < 0)
        return -1;
    *out = environment_of(call->arena, sandbox, config);
    return 0;
}

static char **assignments(struct arena *arena, struct pairs env)
{
    char **texts = ARENA_NEW(arena, char *, env.count);
    for (size_t i = 0; i < env.count; i++)
        texts[i] = arena_printf(arena, "%s=%s", env.items[i].key, env.items[i].value);
    return texts;
}

static bool is_script(struct texts argv)
{
    return argv.count >= 3 && text_ends_with(argv.items[0], "sh") &&
           text_equal(argv.items[argv.count - 2], "-c");
}

/* Of `shell -c SCRIPT`, the script's first word, unless it is more than a plain name. */
static const char *program_name(struct arena *arena, struct texts argv)
{
    if (!is_script(argv))
        return argv.items[0];

    const char *word = argv.items[argv.count - 1];
    word += strspn(word, " \t\n");
    size_t len = 0;
    while (word[len] && (isalnum((unsigned char)word[len]) || strchr("_./+-", word[len])))
        len++;
    return len > 0 && strchr(" \t\n;&|", word[len]) ? arena_memdup(arena, word, len)
                                                    : argv.items[0];
}

static const char *command_line(struct arena *arena, struct texts argv)
{
    auto_buffer struct buffer line = { 0 };
    for (size_t i = 0; i < argv.count; i++) {
        buffer_puts(&line, i ? " " : "");
        shell_quote(&line, argv.items[i]);
    }
    return arena_strdup(arena, line.data);
}

static int check_command(const struct command *command, struct error *err)
{
    if (command->argv.count == 0 || text_is_empty(command->argv.items[0]))
        return error_set(err, ERR_INVALID, "the command names no program");
    return name_check_variables(&command->env, err);
}

static Guest__Size size_message(struct terminal_size size)
{
    Guest__Size message = GUEST__SIZE__INIT;
    message.columns = size.columns;
    message.rows = size.rows;
    return message;
}

struct attachment *command_start(struct call *call, struct sandbox *sandbox,
                                 const struct command *command, struct error *err)
{
    const Stored__Config *config = sandbox_config(call, sandbox, err);
    if (!config || check_command(command, err) < 0)
        return NULL;

    struct id id = id_new();
    struct pairs base_env = environment_of(call->arena, sandbox, config);
    Guest__Size size = size_message(command->size);
    Guest__Start start = GUEST__START__INIT;
    start.id = id.text;
    start.n_argv = command->argv.count;
    start.argv = (char **)command->argv.items;
    start.n_base_env = base_env.count;
    start.base_env = assignments(call->arena, base_env);
    start.n_env = command->env.count;
    start.env = assignments(call->arena, command->env);
    start.user = text_is_empty(command->user) ? config->user : (char *)command->user;
    start.cwd = text_is_empty(command->cwd) ? config->workdir : (char *)command->cwd;
    start.tag = (char *)command->tag;
    start.terminal = command->has_terminal ? &size : NULL;
    start.open_input = command->open_input;
    start.timeout_ms = command->timeout_ms;
    start.attach = true;

    call->command_line = command_line(call->arena, command->argv);
    struct guest *guest = guest_begin(call, sandbox, program_name(call->arena, command->argv), err);
    if (!guest)
        return NULL;
    call->had_effect = true;
    return attachment_open(guest, GUEST_REQUEST(START, start, &start),
                           (struct attach_options){ .follow = true }, err);
}

/* ---- A job that is there already ---- */

static const char *job_name(struct arena *arena, struct job_ref job)
{
    if (job.id)
        return arena_printf(arena, "job %s", job.id);
    return job.tag && !job.pid ? arena_printf(arena, "tag %s", job.tag)
                               : arena_printf(arena, "pid %u", job.pid);
}

static struct attachment *attach(struct guest *guest, struct job_ref job,
                                 struct attach_options options, struct error *err)
{
    Guest__Selector selector = selector_message(job);
    Guest__Attach message = attach_message(&selector, options);
    return attachment_open(guest, GUEST_REQUEST(ATTACH, attach, &message), options, err);
}

struct attachment *command_attach(struct call *call, struct sandbox *sandbox, struct job_ref job,
                                  struct attach_options options, struct error *err)
{
    struct guest *guest = guest_begin(call, sandbox, job_name(call->arena, job), err);
    struct attachment *attachment = guest ? attach(guest, job, options, err) : NULL;
    if (!attachment || !options.from_now || !attachment_job(attachment)->exit)
        return attachment;
    return attach(guest, (struct job_ref){ attachment_job(attachment)->id },
                  (struct attach_options){ .follow = options.follow }, err);
}

struct job_input {
    struct guest *guest;
    Guest__Selector job;
    struct id sender;
    uint64_t offset;
};

struct job_input *command_input(struct call *call, struct sandbox *sandbox, struct job_ref job,
                                struct error *err)
{
    struct guest *guest = guest_begin(call, sandbox, job_name(call->arena, job), err);
    if (!guest)
        return NULL;
    guest->patience_ms = 0;
    call->had_effect = true;

    job.id = arena_strdup(call->arena, job.id);
    job.tag = arena_strdup(call->arena, job.tag);
    struct job_input *input = ARENA_NEW(call->arena, struct job_input, 1);
    *input = (struct job_input){ guest, selector_message(job), id_new() };
    return input;
}

static int send_input(struct job_input *input, struct bytes data, bool close, struct error *err)
{
    Guest__Input message = GUEST__INPUT__INIT;
    message.job = &input->job;
    message.data = (ProtobufCBinaryData){ data.len, (uint8_t *)data.data };
    message.close = close;
    message.sender = input->sender.text;
    message.offset = input->offset;
    if (!guest_ask(input->guest, GUEST_REQUEST(INPUT, input, &message), REPLY_PASSING, err))
        return -1;
    input->offset += data.len;
    return 0;
}

int job_input_write(struct job_input *input, struct bytes data, struct error *err)
{
    const char *bytes = data.len ? data.data : "";
    size_t sent = 0;
    do {
        size_t len = MIN(data.len - sent, GUEST_DATA_MAX);
        if (send_input(input, (struct bytes){ bytes + sent, len }, false, err) < 0)
            return -1;
        sent += len;
    } while (sent < data.len);
    return 0;
}

int job_input_close(struct job_input *input, struct error *err)
{
    return send_input(input, (struct bytes){ 0 }, true, err);
}

static int tell_job(struct call *call, struct sandbox *sandbox, struct job_ref job,
                    const Guest__Request *request, struct error *err)
{
    return guest_call(call, sandbox, job_name(call->arena, job), request, err) ? 0 : -1;
}

int command_signal(struct call *call, struct sandbox *sandbox, struct job_ref job, int number,
                   struct error *err)
{
    Guest__Selector selector = selector_message(job);
    Guest__Signal message = GUEST__SIGNAL__INIT;
    message.job = &selector;
    message.number = number;
    return tell_job(call, sandbox, job, GUEST_REQUEST(SIGNAL, signal, &message), err);
}

int command_resize(struct call *call, struct sandbox *sandbox, struct job_ref job,
                   struct terminal_size size, struct error *err)
{
    Guest__Selector selector = selector_message(job);
    Guest__Size wanted = size_message(size);
    Guest__Resize message = GUEST__RESIZE__INIT;
    message.job = &selector;
    message.size = &wanted;
    return tell_job(call, sandbox, job, GUEST_REQUEST(RESIZE, resize, &message), err);
}

int command_list(struct call *call, struct sandbox *sandbox, bool include_ended,
                 struct job_list *out, struct error *err)
{
    struct guest *guest = guest_begin(call, sandbox, NULL, err);
    if (!guest)
        return -1;
    Guest__ListJobs list = GUEST__LIST_JOBS__INIT;
    list.include_ended = include_ended;

    auto_buffer struct buffer jobs = { 0 };
    size_t count = 0;
    Guest__Reply *reply =
        guest_ask(guest, GUEST_REQUEST(LIST_JOBS, list_jobs, &list), REPLY_KEPT, err);
    for (; reply && reply->more; reply = guest_receive(guest, REPLY_KEPT, err)) {
        const Guest__Job *job = GUEST_RESULT(reply, JOB, job, err);
        if (!job)
            return -1;
        if (++count > MAX_LISTED_JOBS || call->guest_bytes > MAX_LISTED_MIB * MIB)
            return error_set(err, ERR_TOO_LARGE, "there are more than %d jobs or %d MiB of them",
                             MAX_LISTED_JOBS, MAX_LISTED_MIB);
        buffer_append(&jobs, &job, sizeof job);
    }
    if (!reply)
        return -1;
    *out = (struct job_list){ arena_memdup(call->arena, jobs.data, jobs.len), count };
    return 0;
}
