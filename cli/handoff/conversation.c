#include "handoff/conversation.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "path.h"
#include "stream.h"

#define SUFFIX ".jsonl"

bool conversation_id_is_valid(const char *id)
{
    return strlen(id) == CONVERSATION_ID_LEN && id[0] != '-' &&
           strspn(id, "0123456789abcdef-") == CONVERSATION_ID_LEN;
}

/* Both agents end a transcript's name with its id. NULL if this one does not. */
static const char *id_of(const char *path, struct arena *arena)
{
    size_t len = strlen(path), tail_len = CONVERSATION_ID_LEN + strlen(SUFFIX);
    if (len < tail_len)
        return NULL;
    const char *id = arena_memdup(arena, path + len - tail_len, CONVERSATION_ID_LEN);
    return conversation_id_is_valid(id) ? id : NULL;
}

/* "" if the transcript does not say. */
static const char *folder_of(const struct agent *agent, const char *path, struct arena *arena)
{
    auto_stream FILE *file = fopen(path, "re");
    auto_free char *line = NULL;
    size_t capacity = 0;
    while (file && getline(&line, &capacity, file) > 0) {
        auto_json json_t *entry = json_loads(line, JSON_ALLOW_NUL, NULL);
        const char *folder = agent->folder_of(entry);
        auto_free char *real = folder ? realpath(folder, NULL) : NULL;
        if (folder)
            return arena_strdup(arena, real ?: folder);
    }
    return "";
}

struct search {
    const struct conversation_query *query;
    struct arena *arena;
    struct conversation best;
    bool is_calling; /* the best is the one that runs us */
    time_t modified;
};

static void consider(struct search *search, const struct agent *agent, const char *path)
{
    const struct conversation_query *query = search->query;
    const char *id = id_of(path, search->arena);
    struct stat status;
    if (!id || (query->id && !text_equal(id, query->id)) || stat(path, &status) < 0)
        return;
    bool is_calling = text_equal(id, getenv(agent->session_variable));
    if (search->best.id && !is_calling &&
        (search->is_calling || status.st_mtime < search->modified))
        return;
    const char *folder = folder_of(agent, path, search->arena);
    if (!query->id && !path_below(folder, query->top))
        return;
    search->best = (struct conversation){ agent, id, arena_strdup(search->arena, path), folder };
    search->is_calling = is_calling;
    search->modified = status.st_mtime;
}

static void search_home(struct search *search, const struct agent *agent)
{
    auto_buffer struct buffer pattern = { 0 };
    for (const char *at = agent_home(agent, search->arena); *at; at++)
        buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    buffer_printf(&pattern, "/%s", agent->transcripts);

    glob_t found = { 0 };
    if (glob(pattern.data, 0, NULL, &found) == 0) {
        for (size_t i = found.gl_pathc; i-- > 0;)
            consider(search, agent, found.gl_pathv[i]);
    }
    globfree(&found);
}

int conversation_find(const struct conversation_query *query, struct arena *arena,
                      struct conversation *out, struct error *err)
{
    struct search search = { query, arena };
    for (const struct agent *agent = agents; agent->name; agent++) {
        if (!query->agent || query->agent == agent)
            search_home(&search, agent);
    }
    const char *who = query->agent ? query->agent->title : "Claude Code or Codex";
    if (!search.best.id && query->id)
        return error_set(err, ERR_NOT_FOUND, "%s has no conversation '%s' here", who, query->id);
    if (!search.best.id)
        return error_set(err, ERR_NOT_FOUND,
                         "no conversation of %s was held in %s: name one with --session", who,
                         query->top);
    *out = search.best;
    return 0;
}

int conversation_read(const struct conversation *conversation, struct buffer *out,
                      struct error *err)
{
    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, conversation->path, MAX_TRANSCRIPT_LEN, &text, err) < 0)
        return -1;
    size_t len = text.len;
    while (len > 0 && text.data[len - 1] != '\n')
        len--;
    buffer_append(out, buffer_text(&text), len);
    return 0;
}

static const char *new_uuid(struct arena *arena)
{
    char hex[33];
    random_hex(hex, sizeof hex - 1);
    return arena_printf(arena, "%.8s-%.4s-4%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12, hex + 15,
                        hex + 18);
}

const char *conversation_import(const struct conversation *original, const struct buffer *text,
                                struct arena *arena, struct error *err)
{
    const char *id = new_uuid(arena);
    auto_free char *copy = xmemdup(buffer_text(text), text->len);
    for (char *at = copy; (at = strstr(at, original->id)); at += CONVERSATION_ID_LEN)
        memcpy(at, id, CONVERSATION_ID_LEN);

    const struct agent *agent = original->agent;
    const char *path = arena_printf(arena, "%s/%s", agent_home(agent, arena),
                                    agent->transcript_path(original->folder, id, arena));
    if (folder_make(dirname(arena_strdup(arena, path)), 0700, err) < 0 ||
        file_replace(AT_FDCWD, path, copy, text->len, 0600, err) < 0)
        return NULL;
    return id;
}
