/* `paddock handoff` itself. It only reads what is on this machine. */
#include <libgen.h>
#include <unistd.h>

#include "base/text.h"
#include "copy/copy.h"
#include "handoff/conversation.h"
#include "handoff/project.h"
#include "handoff/report.h"
#include "handoff/verbs.h"
#include "output.h"
#include "path.h"
#include "verbs/common.h"

struct send_options {
    const char *agent, *session, *dir, *prompt;
    const char *name, *type, *template, *timeout, *idle_timeout;
    struct setting_list metadata;
    struct turn_options turn;
    int64_t max_mib;
};

#define OPTION(member) offsetof(struct send_options, member)
#define TEXT(name, member, fallback, value, text)                                                  \
    {                                                                                              \
        name, SETTING_TEXT, OPTION(member), fallback, .flag_only = true, .value_name = (value),    \
                                                      .help = (text)                               \
    }

static const struct setting settings[] = {
    TEXT("dir", dir, ".", "DIR", "A folder in the repository"),
    TEXT("agent", agent, NULL, "NAME", "claude or codex (default: whichever spoke there last)"),
    TEXT("session", session, NULL, "ID", "The conversation (default: the newest there)"),
    TEXT("prompt", prompt, "Carry on with the task.", "TEXT", "What the agent is to do"),
    TURN_SETTINGS(OPTION(turn)),
    TEXT("name", name, NULL, "NAME", "A name for the sandbox"),
    TEXT("type", type, NULL, "NAME", "Its size, from 'paddock types'"),
    TEXT("template", template, "agent-full", "NAME", "Its template, which must have the agent"),
    TEXT("timeout", timeout, NULL, "TIME", "Pause it after this long, even at work (default: 24h)"),
    TEXT("idle-timeout", idle_timeout, "15m", "TIME",
         "Pause it within this long of the turn's end"),
    { "metadata", SETTING_LIST, OPTION(metadata), .flag_only = true, .letter = 'm',
      .value_name = "KEY=VALUE", .help = "A label, such as its owner; may be repeated" },
    BUNDLE_LIMIT_FLAG(OPTION(max_mib)),
    { 0 },
};

struct handoff {
    const struct call *call;
    const struct send_options *options;
    const char *top; /* here */
    struct conversation conversation;
    struct restore copy;
    struct turn turn;
    struct remote remote;
};

/* All that can be found wrong is, before there is a sandbox. */
static int prepare(struct handoff *handoff, struct error *err)
{
    const struct send_options *options = handoff->options;
    struct arena *arena = handoff->call->arena;
    struct conversation *conversation = &handoff->conversation;
    struct conversation_query query = { .id = options->session };
    if (options->agent && !(query.agent = agent_find(options->agent, err)))
        return -1;
    handoff->top = query.top = project_find(options->dir, arena, err);
    if (!query.top || conversation_find(&query, arena, conversation, err) < 0 ||
        turn_prepare(conversation->agent, &options->turn, arena, &handoff->turn, err) < 0)
        return -1;

    handoff->remote = (struct remote){
        .agent = conversation->agent,
        .conversation_id = conversation->id,
        .top = arena_printf(arena, "/workspace%s", strrchr(query.top, '/')),
        .within = path_below(conversation->folder, query.top) ?: "",
    };
    handoff->copy = (struct restore){ arena, .max_len = options->max_mib * (int64_t)MIB };
    return project_copy(&(struct place){ .root = query.top }, NULL, &handoff->copy, err);
}

static int create_sandbox(struct handoff *handoff, struct error *err)
{
    const struct send_options *options = handoff->options;
    struct client *client = handoff->call->client;
    auto_json json_t *sandbox = NULL;
    auto_json json_t *body =
        json_pack("{s{} ss ss sb s{sb}}", "metadata", "onTimeout", "pause", "onIdle", "pause",
                  "idleWaitsForCommands", true, "autoResume", "enabled", true);
    if (json_put_text(body, "templateID", options->template, "--template", err) < 0 ||
        json_put_text(body, "name", options->name, "--name", err) < 0 ||
        json_put_text(body, "type", options->type, "--type", err) < 0 ||
        put_duration(body, "timeout", options->timeout, "--timeout", err) < 0 ||
        put_duration(body, "idleTimeoutSeconds", options->idle_timeout, "--idle-timeout", err) <
            0 ||
        json_put_pairs(body, "metadata", &options->metadata, "--metadata", err) < 0 ||
        remote_label(&handoff->remote, json_object_get(body, "metadata"), err) < 0 ||
        rest_call(client, "POST", "/v2/sandboxes", body, &sandbox, err) < 0)
        return -1;
    remote_bind(&handoff->remote, client, sandbox);
    return 0;
}

/* After the create, so that the mark can be taken off again. */
static int keep_sandbox(const struct handoff *handoff, struct error *err)
{
    const struct envd *envd = &handoff->remote.envd;
    auto_json json_t *mark = json_pack("{ss}", "kept_reason", "it holds a handed-off conversation");
    const char *path = rest_sandbox_path(envd->client, envd->sandbox, "/metadata");
    return rest_call(envd->client, "PUT", path, mark, NULL, err) < 0 && err->code != ERR_CONFLICT
               ? -1
               : 0;
}

static int send_repository(const struct handoff *handoff, struct error *err)
{
    static const char settle[] =
        "mkdir -p \"$1\"; [ -z \"$2\" ] || git config --global user.name \"$2\"\n"
        "[ -z \"$3\" ] || git config --global user.email \"$3\"";
    static const char ask[] = "git -C \"$1\" config \"$2\" || :";

    const struct remote *remote = &handoff->remote;
    struct arena *arena = handoff->call->arena;
    struct copy copy = { &remote->envd, handoff->copy.root, remote->top, .keeps_all_modes = true };
    if (copy_in(&copy, err) < 0)
        return -1;
    if (place_verify(&(struct place){ &remote->envd, remote->top }, &handoff->copy.manifest, err))
        return error_wrap(err, "verify the repository in the sandbox");

    const char *name = SCRIPT(NULL, arena, err, ask, handoff->top, "user.name");
    const char *email = SCRIPT(NULL, arena, err, ask, handoff->top, "user.email");
    const char *folder = arena_printf(arena, "%s%s", remote->top, remote->within);
    return name && email && SCRIPT(&remote->envd, arena, err, settle, folder, name, email) ? 0 : -1;
}

/* A folder of the transcript's name holds what it only refers to, such as long outputs. */
static int send_conversation(const struct handoff *handoff, struct error *err)
{
    const struct remote *remote = &handoff->remote;
    const struct agent *agent = remote->agent;
    struct arena *arena = handoff->call->arena;
    const char *folder = arena_printf(arena, "%s%s", remote->top, remote->within);
    char *path = arena_printf(arena, "%s/%s", agent->home,
                              agent->transcript_path(folder, remote->conversation_id, arena));
    auto_buffer struct buffer text = { 0 };
    if (conversation_read(&handoff->conversation, &text, err) < 0 ||
        remote_write(remote, path, &text, err) < 0)
        return -1;

    const char *local = handoff->conversation.path;
    const char *annex = arena_memdup(arena, local, (size_t)(strrchr(local, '.') - local));
    if (access(annex, F_OK) < 0)
        return 0;
    return copy_in(
        &(struct copy){ &remote->envd, annex, arena_printf(arena, "~/%s", dirname(path)) }, err);
}

static int move_in(const struct handoff *handoff, struct error *err)
{
    const char *prompt = arena_printf(
        handoff->call->arena,
        "This conversation has been handed off, and now runs in a Linux sandbox, so do not hand it "
        "off again. The repository that was at %s is now at %s, without the files that git "
        "ignores. Nobody is there to answer questions.\n\n%s",
        handoff->top, handoff->remote.top, handoff->options->prompt);
    if (keep_sandbox(handoff, err) < 0 || send_repository(handoff, err) < 0 ||
        send_conversation(handoff, err) < 0)
        return -1;
    return turn_start(&handoff->remote, &handoff->turn, prompt, err);
}

/* Judged by the connection that was last used, so an address of this machine counts too. */
static bool is_on_this_machine(const struct client *client)
{
    const char *ours = NULL, *theirs = NULL;
    curl_easy_getinfo(client->curl, CURLINFO_LOCAL_IP, &ours);
    curl_easy_getinfo(client->curl, CURLINFO_PRIMARY_IP, &theirs);
    return client->is_loopback || (!text_is_empty(ours) && text_equal(ours, theirs));
}

static const char *warn(const struct handoff *handoff)
{
    const struct call *call = handoff->call;
    const char *warning = NULL;
    if (is_on_this_machine(call->client)) {
        warning = arena_printf(
            call->arena, "%s is on this machine, so the agent stops if it sleeps or shuts down",
            call->client->url);
        output_notice("warning: %s", warning);
    }
    if (!handoff->options->turn.credential)
        output_notice("no model credential is sent; --credential names one");
    return warning;
}

static int run_handoff(struct call *call, struct error *err)
{
    struct handoff handoff = { call, call->options };
    program_defer_signals();
    if (prepare(&handoff, err) < 0 || create_sandbox(&handoff, err) < 0)
        return -1;
    const char *warning = warn(&handoff);
    if (move_in(&handoff, err) == 0)
        return report_start(call, &handoff.remote, warning, err);

    /* It holds nothing yet that is not here too. */
    const char *path = rest_sandbox_path(call->client, handoff.remote.envd.sandbox, "");
    struct error late;
    if (rest_call(call->client, "DELETE", path, NULL, NULL, &late) < 0)
        output_notice("sandbox %s is left over: %s", handoff.remote.name, late.message);
    return -1;
}

const struct verb verb_handoff = {
    .name = "handoff",
    .summary =
        "Move a Claude Code or Codex conversation and its repository into a sandbox\n\n"
        "The agent carries on there, detached and without asking for approvals. Nothing\n"
        "changes here. See also 'paddock handoff attach', 'prompt' and 'pull'.",
    .settings = settings,
    .options_size = sizeof(struct send_options),
    .run = run_handoff,
};
