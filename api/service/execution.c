#include "service/execution.h"

#include "base/log.h"
#include "base/text.h"
#include "service/create_fields.h"
#include "service/execution_steps.h"
#include "service/quota.h"

#define MAX_CODE_BYTES MIB
#define MAX_INPUT_BYTES (8 * MIB)
#define DEFAULT_RUN_S 10
#define MAX_RUN_S 300
#define SIZE_TYPE "execution"
/* The node ends the sandbox by these two, should this API die. */
#define DEADLINE_MARGIN_S 60
#define ABANDONED_S 20

#define AT(member) offsetof(struct execution_args, member)

const struct field execution_fields[] = {
    { "language", FIELD_TEXT, AT(language),
      "Such as python3, javascript, typescript, go, java, cpp, c or bash, or an alias.", .max = 64,
      .required = true },
    { "code", FIELD_TEXT, AT(code), "The whole program, up to 1 MiB.", .max = MAX_CODE_BYTES,
      .required = true },
    { "timeout", FIELD_SECONDS, AT(timeout_s),
      "Seconds until it is killed, 10 by default. Compiling does not count.", .min = 1,
      .max = MAX_RUN_S },
    { "stdin", FIELD_BYTES, AT(input), "Its standard input, up to 8 MiB.", .max = MAX_INPUT_BYTES },
    { "runtime", FIELD_CHOICE, AT(runtime), "The isolation; by default the node's.",
      .choices = runtime_names, .audience = FOR_REST },
    { 0 },
};

const struct action execution_action = {
    "code.execute",
    "Run a program in a fresh sandbox without a network, and return its output.",
    SCOPE_SANDBOX_CREATE,
    execution_fields,
    sizeof(struct execution_args),
};

const char *execution_status_name(enum execution_status status)
{
    static const char *const names[] = {
        [EXECUTION_ERROR] = "error",
        [EXECUTION_COMPLETED] = "completed",
        [EXECUTION_COMPILE_ERROR] = "compile_error",
        [EXECUTION_RUNTIME_ERROR] = "runtime_error",
        [EXECUTION_TIMEOUT] = "timeout",
        [EXECUTION_OUT_OF_MEMORY] = "out_of_memory",
        [EXECUTION_OUTPUT_LIMIT] = "output_limit",
        [EXECUTION_PROCESS_LIMIT] = "process_limit",
    };
    return names[status];
}

int execution_prepare(struct call *call, struct language_table *out, struct error *err)
{
    if (!caller_has(&call->caller, SCOPE_EXEC))
        return error_set(err, ERR_FORBIDDEN,
                         "%s also needs the scope '%s', which this credential lacks",
                         call->action->name, scope_name(SCOPE_EXEC));
    if (caller_check_sandbox(&call->caller, SCOPE_SANDBOX_CREATE, NULL, call->caller.key_id, err))
        return -1;
    return language_list(call, out, err);
}

static int create_sandbox(struct program *program, const struct language_table *table,
                          struct maybe_int runtime, struct error *err)
{
    Control__Resources size = CONTROL__RESOURCES__INIT;
    size.cpu_count = 2;
    size.memory_mib = 512;
    size.disk_mib = 128;
    size.max_processes = 128;

    struct call branch = call_branch(program->call, &sandbox_create_action);
    int64_t longest_s = COMPILE_TIMEOUT_S + program->timeout_s + DEADLINE_MARGIN_S;
    struct create_args args = {
        .template_ref = CODE_TEMPLATE,
        .type = table->source.type ? NULL : SIZE_TYPE,
        .own_size = &size,
        .runtime = runtime,
        .timers = {
            .timeout_s = { true, quota_timeout(&branch.caller, (struct maybe_int){ 0 }, longest_s) },
            .idle_timeout_s = { true, ABANDONED_S },
            .on_idle = { true, CONTROL__EXPIRY__KILL },
        },
        .network = { .egress.allow_internet = { true, false },
                     .allow_public_traffic = { true, false } },
    };
    pairs_add(branch.arena, &args.metadata, "purpose", "one-shot execution; ends by itself");
    pairs_add(branch.arena, &args.metadata, "execution", program->language->id);

    int result = sandbox_create(&branch, &args, &program->sandbox, err);
    call_finish(&branch, result < 0 ? err : NULL);
    return result;
}

/* Returns why it ended, or NULL if that is not known. */
static const char *end_sandbox(struct program *program)
{
    struct call branch = call_branch(program->call, &sandbox_kill_action);
    branch.client_fd = -1;
    struct error err;
    bool needs_reason = program->result->status == EXECUTION_ERROR;
    int result = needs_reason
                     ? sandbox_kill(&branch, &(struct sandbox_args){ program->sandbox.id }, &err)
                     : sandbox_abandon(&branch, program->sandbox.id, &err);
    if (result < 0 && err.code != ERR_NOT_FOUND)
        log_warn("sandbox %s is left to its timers: %s", program->sandbox.id, err.message);

    struct sandbox ended;
    bool is_known = needs_reason &&
                    sandbox_recall(&branch, program->sandbox.id, &ended, &(struct error){ 0 }) == 0;
    call_finish(&branch, result < 0 ? &err : NULL);
    return is_known ? ended.status->end_reason : NULL;
}

int execution_run(struct call *call, const struct language_table *table,
                  const struct execution_args *args, struct execution *out, struct error *err)
{
    struct program program = {
        .call = call,
        .language = language_find(table, args->language, err),
        .user = table->user,
        .code = args->code,
        .input = args->input,
        .timeout_s = quota_timeout(&call->caller, args->timeout_s, DEFAULT_RUN_S),
        .result = out,
    };
    if (!program.language || quota_check_timeout(&call->caller, args->timeout_s, err) < 0)
        return -1;
    if (create_sandbox(&program, table, args->runtime, err) < 0)
        return -1;

    *out = (struct execution){ program.sandbox.id, program.language->id };
    call->command_line = args->code;
    int result = call_audit(call, NULL, out->id, out->language, err) < 0
                     ? -1
                     : program_carry_out(&program, err);

    /* A hog can outrun the guest, and take the whole sandbox with it. */
    if (text_equal(end_sandbox(&program), "oom")) {
        program_blame_memory(&program);
        return 0;
    }
    if (result < 0 && err->code == ERR_GONE)
        return error_set(err, ERR_CONFLICT, "the execution was cut short: %s", err->message);
    return result;
}
