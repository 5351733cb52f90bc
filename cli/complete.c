#include "complete.h"

#include <ctype.h>

#include "base/text.h"
#include "client/rest.h"

#define API_TIMEOUT_S 2

struct completion {
    struct arena *arena;
    const char *partial; /* the word that is being typed */
    struct client_settings client;
};

static void offer(const struct completion *completion, const char *word, const char *description)
{
    if (text_after(word, completion->partial))
        printf("%s\t%.*s\n", word, (int)strcspn(description, "\n"), description);
}

/* With a `group`, the second words of its verbs. Otherwise each first word, once. */
static void offer_verbs(const struct completion *completion, const struct verb *const *verbs,
                        size_t count, const char *group)
{
    struct arena *arena = completion->arena;
    for (size_t i = 0; i < count; i++) {
        char *second = arena_strdup(arena, verbs[i]->name);
        const char *first = strsep(&second, " ");
        bool is_repeat = false;
        for (size_t other = 0; second && other < count; other++)
            is_repeat |=
                text_equal(verbs[other]->name, first) ||
                (other < i && text_after(verbs[other]->name, arena_printf(arena, "%s ", first)));

        if (group && second && text_equal(first, group))
            offer(completion, second, verbs[i]->summary);
        else if (!group && !is_repeat)
            offer(completion, first, second ? "A group of verbs" : verbs[i]->summary);
    }
}

/* Other people choose names, and a shell would put any text on the command line. */
static bool is_plain(const char *word)
{
    for (const char *at = word; at && *at; at++) {
        if (!isalnum((unsigned char)*at) && (at == word || !strchr("._-", *at)))
            return false;
    }
    return !text_is_empty(word);
}

static void offer_sandboxes(const struct completion *completion)
{
    struct client *client;
    struct error unsaid;
    auto_json json_t *page = NULL;
    if (client_open(completion->arena, &completion->client, &client, &unsaid) < 0)
        return;
    client->timeout_s = API_TIMEOUT_S;
    if (rest_call(client, "GET", "/v2/sandboxes", NULL, &page, &unsaid) < 0)
        return;

    for (size_t i = 0; i < json_array_size(page); i++) {
        const json_t *sandbox = json_array_get(page, i);
        const char *name = json_string_value(json_object_get(sandbox, "name"));
        const char *id = json_string_value(json_object_get(sandbox, "sandboxID"));
        const char *state = json_string_value(json_object_get(sandbox, "state"));
        if (is_plain(id) && is_plain(state))
            offer(completion, id, state);
        if (is_plain(name) && is_plain(id))
            offer(completion, name, id);
    }
}

/* `kind` is what --help calls the value: FILE, SANDBOX, on|off and so on. */
static void offer_value(const struct completion *completion, const char *kind)
{
    static const struct {
        const char *kind, *answer;
    } paths[] = {
        { "FILE", ":files" },        { "PATH", ":files" },  { "SOURCE", ":files" },
        { "DESTINATION", ":files" }, { "DIR", ":folders" }, { "FOLDER", ":folders" },
    };
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        if (text_equal(kind, paths[i].kind))
            puts(paths[i].answer);
    }
    if (text_equal(kind, "SANDBOX"))
        offer_sandboxes(completion);

    char *rest = arena_strdup(completion->arena, kind ? kind : "");
    for (const char *choice; (choice = strsep(&rest, "|"));) {
        if (islower((unsigned char)*choice))
            offer(completion, choice, "");
    }
}

/* From a usage such as "SANDBOX [KEY=VALUE]...". NULL if it takes no more. */
static const char *operand_kind(struct arena *arena, const struct verb *verb, size_t index)
{
    if (index >= verb->max_operands)
        return NULL;
    char *rest = arena_strdup(arena, verb->operands), *kind = strsep(&rest, " ");
    for (size_t i = 0; i < index && rest; i++)
        kind = strsep(&rest, " ");
    kind += strspn(kind, "[");
    return strsep(&kind, "].");
}

/* Those that choose the API are heeded, so that the sandboxes offered are that API's. */
static void note_flag(struct completion *completion, const char *name, const char *value)
{
    if (text_equal(name, "url"))
        completion->client.url = value;
    else if (text_equal(name, "api-key"))
        completion->client.api_key = value;
    else if (text_equal(name, "ca-file"))
        completion->client.ca_file = value;
}

static void complete_arguments(struct completion *completion, const struct verb *verb,
                               char *const *words)
{
    const struct setting *table = verb_settings(verb, completion->arena), *awaited = NULL;
    size_t operand_count = 0;
    bool flags_ended = false;
    for (; words[1]; words++) {
        const char *word = *words, *value = strchr(word, '=');
        if (awaited) {
            note_flag(completion, TAKE(awaited)->name, word);
        } else if (flags_ended || word[0] != '-' || !word[1]) {
            flags_ended |= ++operand_count == verb->flags_end_after;
        } else if (text_equal(word, "--")) {
            flags_ended = true;
        } else {
            const struct setting *flag = settings_find_flag(table, word, strcspn(word, "="));
            if (flag && value)
                note_flag(completion, flag->name, value + 1);
            else if (flag && flag->type != SETTING_SWITCH)
                awaited = flag;
        }
    }

    if (awaited) {
        offer_value(completion, awaited->type == SETTING_PEM_FILE ? "FILE" : awaited->value_name);
    } else if (flags_ended || completion->partial[0] != '-') {
        offer_value(completion, operand_kind(completion->arena, verb, operand_count));
    } else {
        for (const struct setting *flag = table; flag->name; flag++)
            offer(completion, arena_printf(completion->arena, "--%s", flag->name), flag->help);
        offer(completion, "--help", "Describe this verb");
    }
}

static const char *variable(const char *name)
{
    return text_is_empty(getenv(name)) ? NULL : getenv(name);
}

int complete_main(const struct verb *const *verbs, size_t verb_count, char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    auto_arena struct arena arena = { 0 };
    struct completion completion = {
        &arena,
        count ? words[count - 1] : "",
        { variable("PADDOCK_URL"), variable("PADDOCK_API_KEY"), variable("PADDOCK_CA_FILE") },
    };

    if (count <= 2)
        offer_verbs(&completion, verbs, verb_count, count == 2 ? words[0] : NULL);
    for (size_t i = 0; count > 1 && i < verb_count; i++) {
        size_t used = (size_t)verb_match(verbs[i], words);
        if (used > 0 && used < count) {
            complete_arguments(&completion, verbs[i], words + used);
            break;
        }
    }
    return 0;
}
