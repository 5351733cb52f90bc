#include "bundle/manifest.h"

#include <strings.h>

#include "base/text.h"
#include "bundle/harmless.h"

#define MAX_FOLDERS 10000
/* Leaves room within Linux's PATH_MAX for where it is restored. */
#define MAX_PATH_LEN 3500

enum verdict {
    MALFORMED,
    DROPPED,
    KEPT,
};

static const char *const folder_words[] = {
    [FOLDER_REPO] = "repo /",
    [FOLDER_BARE] = "bare /",
    [FOLDER_LOOSE] = "loose /",
};

static bool is_word(const char *text, size_t len, const char *word)
{
    return len == strlen(word) && strncasecmp(text, word, len) == 0;
}

/* git~1 is what Windows file systems also call .git. */
static bool is_safe_path(const char *path)
{
    for (;; path++) {
        size_t len = strcspn(path, "/");
        if (len == 0 || is_word(path, len, ".") || is_word(path, len, "..") ||
            is_word(path, len, ".git") || is_word(path, len, "git~1"))
            return false;
        path += len;
        if (!*path)
            return true;
    }
}

static bool is_id(const char *text)
{
    size_t len = text ? strspn(text, "0123456789abcdef") : 0;
    return (len == 40 || len == 64) && !text[len];
}

static bool is_ref(const char *name)
{
    return name && is_safe_path(name) && (text_equal(name, "HEAD") || text_after(name, "refs/"));
}

/* Undoes git's quoting in place. NULL if it is malformed. */
static char *unquote(char *text)
{
    static const char letters[] = "abtnvfr\"\\", meanings[] = "\a\b\t\n\v\f\r\"\\";
    if (!text || *text != '"')
        return text;
    char *out = text;
    const char *in = text + 1;
    for (; *in && *in != '"'; in++, out++) {
        const char *letter = *in == '\\' && in[1] ? strchr(letters, in[1]) : NULL;
        if (letter) {
            *out = meanings[letter - letters];
            in++;
        } else if (*in != '\\') {
            *out = *in;
        } else if (strspn(in + 1, "01234567") >= 3 && in[1] <= '3') {
            *out = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0'));
            in += 3;
            if (!*out)
                return NULL;
        } else {
            return NULL;
        }
    }
    bool is_whole = *in == '"' && !in[1];
    *out = '\0';
    return is_whole ? text : NULL;
}

/* In the names of folders, the byte 1 stands for a line feed. */
static char *with_line_feeds(char *name)
{
    for (char *at = name; (at = strchr(at, '\1'));)
        *at = '\n';
    return name;
}

static enum verdict parse_ref(UNUSED struct arena *arena, char *rest, struct record *record)
{
    record->name = strsep(&rest, " ");
    record->id = rest;
    return is_ref(record->name) && is_id(rest) ? KEPT : MALFORMED;
}

static enum verdict parse_symref(UNUSED struct arena *arena, char *rest, struct record *record)
{
    record->name = strsep(&rest, " ");
    record->value = rest;
    return is_ref(record->name) && is_ref(rest) ? KEPT : MALFORMED;
}

static enum verdict parse_log(struct arena *arena, char *rest, struct record *record)
{
    char *time = strstr(rest, "@{");
    if (!time)
        return MALFORMED;
    *time = '\0';
    record->name = rest;
    rest = time + 2;
    time = strsep(&rest, "}");
    strsep(&rest, " ");
    record->id = strsep(&rest, " ");
    const char *who = strsep(&rest, "\t");
    if (!rest || !is_ref(record->name) || !is_id(record->id))
        return MALFORMED;
    record->value = arena_printf(arena, "%s %s\t%s", who, time, rest);
    return KEPT;
}

static enum verdict parse_config(UNUSED struct arena *arena, char *rest, struct record *record)
{
    record->name = strsep(&rest, "\t");
    record->value = rest;
    return rest && setting_is_harmless(record->name, rest) ? KEPT : DROPPED;
}

static enum verdict parse_blob(UNUSED struct arena *arena, char *rest, struct record *record)
{
    record->id = strsep(&rest, "\t");
    record->name = unquote(rest);
    return is_id(record->id) ? KEPT : MALFORMED;
}

static enum verdict parse_state(struct arena *arena, char *rest, struct record *record)
{
    if (parse_blob(arena, rest, record) == MALFORMED || !record->name)
        return MALFORMED;
    return state_is_harmless(record->name) ? KEPT : DROPPED;
}

static enum verdict parse_index(struct arena *arena, char *rest, struct record *record)
{
    record->flag = *strsep(&rest, " ");
    record->value = arena_strdup(arena, rest);
    strsep(&rest, "\t");
    record->name = unquote(rest);
    return KEPT;
}

static enum verdict parse_intent(UNUSED struct arena *arena, char *rest, struct record *record)
{
    record->name = unquote(rest);
    return KEPT;
}

static enum verdict parse_file(struct arena *arena, char *rest, struct record *record)
{
    if (strspn(rest, "01234567") != 3 || rest[3] != ' ')
        return MALFORMED;
    record->mode = (mode_t)strtol(rest, NULL, 8);
    return parse_blob(arena, rest + 4, record);
}

static enum verdict parse_empty(UNUSED struct arena *arena, char *rest, struct record *record)
{
    record->name = with_line_feeds(rest);
    return KEPT;
}

#define IN(kind) (1U << FOLDER_##kind)

static const struct syntax {
    const char *word;
    unsigned kinds; /* of the folders that may have it */
    enum verdict (*parse)(struct arena *arena, char *rest, struct record *record);
} syntaxes[] = {
    [RECORD_REF] = { "ref ", IN(REPO) | IN(BARE), parse_ref },
    [RECORD_SYMREF] = { "symref ", IN(REPO) | IN(BARE), parse_symref },
    [RECORD_LOG] = { "log ", IN(REPO) | IN(BARE), parse_log },
    [RECORD_CONFIG] = { "config ", IN(REPO) | IN(BARE), parse_config },
    [RECORD_STATE] = { "state ", IN(REPO) | IN(BARE), parse_state },
    [RECORD_INDEX] = { "index ", IN(REPO), parse_index },
    [RECORD_INTENT] = { "intent ", IN(REPO), parse_intent },
    [RECORD_FILE] = { "file ", IN(REPO) | IN(LOOSE), parse_file },
    [RECORD_LINK] = { "link ", IN(REPO) | IN(LOOSE), parse_blob },
    [RECORD_EMPTY] = { "empty ", IN(REPO), parse_empty },
};

static int refuse(const char *line, const char *why, struct error *err)
{
    return error_set(err, ERR_BAD_REPLY, "the manifest has %s: %.200s", why, line);
}

static int add_record(struct arena *arena, struct folder *folder, const char *line,
                      struct error *err)
{
    for (size_t type = 0; type < ARRAY_LEN(syntaxes); type++) {
        const struct syntax *syntax = &syntaxes[type];
        const char *rest = text_after(line, syntax->word);
        if (!rest || !(syntax->kinds & 1U << folder->kind))
            continue;
        struct record record = { .type = type, .line = line };
        enum verdict verdict = syntax->parse(arena, arena_strdup(arena, rest), &record);
        if (verdict == DROPPED)
            return 0;
        if (verdict == MALFORMED || !record.name)
            break;
        if (type != RECORD_CONFIG && !is_safe_path(record.name))
            return refuse(line, "an unsafe name", err);
        if (strlen(folder->path) + strlen(record.name) > MAX_PATH_LEN)
            return refuse(line, "too long a name", err);
        folder->records[folder->count++] = record;
        return 0;
    }
    return refuse(line, "a malformed line", err);
}

/* Returns 1, or 0 if the line begins no folder, or -1. */
static int begin_folder(struct arena *arena, const char *line, char **rest, struct folder *out,
                        struct error *err)
{
    for (size_t kind = 0; kind < ARRAY_LEN(folder_words); kind++) {
        char *path = arena_strdup(arena, text_after(line, folder_words[kind]));
        if (!path)
            continue;
        size_t len = strlen(with_line_feeds(path));
        bool is_safe = len == 0 ? kind != FOLDER_BARE
                                : len < MAX_PATH_LEN && path[len - 1] == '/' &&
                                      is_safe_path(arena_memdup(arena, path, len - 1));
        if (!is_safe)
            return refuse(line, "an unsafe name", err);
        const char *format = text_after(strsep(rest, "\n") ?: "", "format ");
        if (!text_equal(format, "sha1") && !text_equal(format, "sha256"))
            return refuse(line, "no known format after", err);
        *out = (struct folder){ .kind = kind, .line = line, .path = path, .format = format };
        return 1;
    }
    return 0;
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

int manifest_parse(struct arena *arena, const struct buffer *text, struct manifest *out,
                   struct error *err)
{
    char *rest = arena_strdup(arena, buffer_text(text));
    size_t lines = count_lines(rest);
    if (strlen(rest) != text->len || (text->len && rest[text->len - 1] != '\n') ||
        lines > text->len / 8) /* or mere line feeds could ask for gigabytes of records */
        return error_set(err, ERR_BAD_REPLY, "the manifest is not lines of text");

    struct manifest manifest = { ARENA_NEW(arena, struct folder, MIN(lines, MAX_FOLDERS) + 1), 0 };
    struct record *records = ARENA_NEW(arena, struct record, lines + 1);
    struct folder *folder = NULL;
    while (!text_is_empty(rest)) {
        const char *line = strsep(&rest, "\n");
        int begun = begin_folder(arena, line, &rest, &manifest.folders[manifest.count], err);
        if (begun < 0)
            return -1;
        if (begun) {
            if (manifest.count == MAX_FOLDERS)
                return error_set(err, ERR_TOO_LARGE, "there are over %d repositories", MAX_FOLDERS);
            records += folder ? folder->count : 0;
            folder = &manifest.folders[manifest.count++];
            folder->records = records;
        } else if (!folder) {
            return refuse(line, "a line before any folder", err);
        } else if (add_record(arena, folder, line, err) < 0) {
            return -1;
        }
    }
    *out = manifest;
    return 0;
}

void manifest_print_folder(const struct folder *folder, struct buffer *out)
{
    buffer_printf(out, "%s\nformat %s\n", folder->line, folder->format);
    for (size_t i = 0; i < folder->count; i++)
        buffer_printf(out, "%s\n", folder->records[i].line);
}

void manifest_print(const struct manifest *manifest, struct buffer *out)
{
    for (size_t i = 0; i < manifest->count; i++)
        manifest_print_folder(&manifest->folders[i], out);
}

static const char *line_at(const struct folder *folder, size_t index)
{
    return index < folder->count ? folder->records[index].line : "nothing";
}

int manifest_compare(const struct manifest *original, const struct manifest *copy,
                     struct error *err)
{
    if (original->count != copy->count)
        return error_set(err, ERR_CONFLICT, "the copy has %zu folders, not %zu", copy->count,
                         original->count);
    for (size_t i = 0; i < original->count; i++) {
        const struct folder *wanted = &original->folders[i], *found = &copy->folders[i];
        for (size_t at = 0; at < MAX(wanted->count, found->count); at++) {
            if (!text_equal(line_at(wanted, at), line_at(found, at)))
                return error_set(err, ERR_CONFLICT, "in /%.100s the copy has '%.160s' for '%.160s'",
                                 wanted->path, line_at(found, at), line_at(wanted, at));
        }
    }
    return 0;
}

size_t folder_count(const struct folder *folder, enum record_type type)
{
    size_t count = 0;
    for (size_t i = 0; i < folder->count; i++)
        count += folder->records[i].type == type;
    return count;
}
