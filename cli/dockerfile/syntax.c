#include "dockerfile/syntax.h"

#include <ctype.h>

#include "base/text.h"

#define BLANKS " \t"
#define WORD_ENDS BLANKS ";&|<>()"

/* NULL at the end. */
static char *next_line(struct scanner *scanner)
{
    scanner->line++;
    return strsep(&scanner->rest, "\n");
}

bool syntax_next(struct scanner *scanner, struct instruction *out)
{
    auto_buffer struct buffer joined = { 0 };
    out->line = 0;
    for (const char *line; (line = next_line(scanner));) {
        char first = line[strspn(line, BLANKS)];
        if (first == '#' || first == '\0')
            continue;
        out->line = out->line ? out->line : scanner->line;
        size_t len = strlen(line);
        while (isblank((unsigned char)line[len - 1]))
            len--;
        bool goes_on = line[len - 1] == '\\';
        buffer_append(&joined, line, len - goes_on);
        if (!goes_on)
            break;
    }

    char *rest = text_trim(arena_strdup(scanner->arena, buffer_text(&joined)));
    char *keyword = strsep(&rest, BLANKS);
    for (char *at = keyword; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    out->keyword = keyword;
    out->text = rest ? text_trim(rest) : "";
    return out->line > 0;
}

struct heredoc {
    const char *start, *end; /* of its marker in the text, such as <<-"EOF" */
    const char *delimiter;
    bool strips_tabs;
};

/* `marker` is a << that the shell would take for one. False if no word follows it. */
static bool read_marker(const char *marker, struct arena *arena, struct heredoc *out)
{
    bool strips_tabs = marker[2] == '-';
    const char *word = marker + 2 + strips_tabs;
    word += strspn(word, BLANKS);
    bool is_quoted = *word == '"' || *word == '\'';
    const char *name = word + (is_quoted || *word == '\\');
    size_t len = strcspn(name, is_quoted ? (const char[]){ *word, '\0' } : WORD_ENDS);
    if (len == 0 || (is_quoted && !name[len]))
        return false;
    *out = (struct heredoc){ marker, name + len + is_quoted, arena_memdup(arena, name, len),
                             strips_tabs };
    return true;
}

/* As for the shell, there is none in quotes, in a comment, in `<<<` or in `$((1 << N))`. */
static bool find_heredoc(const char *text, struct arena *arena, struct heredoc *out)
{
    char quote = '\0';
    size_t parentheses = 0; /* that are open in arithmetic */
    for (const char *at = text; *at; at++) {
        if (*at == '\\' && at[1] && quote != '\'')
            at++;
        else if (quote)
            quote = *at == quote ? '\0' : quote;
        else if (*at == '"' || *at == '\'')
            quote = *at;
        else if (parentheses || text_after(at, "(("))
            parentheses += (*at == '(') - (*at == ')');
        else if (*at == '#' && at > text && isblank((unsigned char)at[-1]))
            return false;
        else if (text_after(at, "<<<"))
            at += 2;
        else if (text_after(at, "<<") && read_marker(at, arena, out))
            return true;
    }
    return false;
}

static int read_body(struct scanner *scanner, const struct heredoc *heredoc, struct buffer *out,
                     struct error *err)
{
    for (const char *line; (line = next_line(scanner));) {
        line += heredoc->strips_tabs ? strspn(line, "\t") : 0;
        if (text_equal(line, heredoc->delimiter))
            return 0;
        buffer_printf(out, "%s\n", line);
    }
    return error_set(err, ERR_INVALID,
                     "no line that is just %s, without spaces, ends its here-document",
                     heredoc->delimiter);
}

const char *syntax_script(struct scanner *scanner, const char *text, struct error *err)
{
    auto_buffer struct buffer script = { 0 };
    struct heredoc heredoc;
    if (!find_heredoc(text, scanner->arena, &heredoc))
        return text;
    if (heredoc.start == text && !*heredoc.end) {
        if (read_body(scanner, &heredoc, &script, err) < 0)
            return NULL;
        return arena_strdup(scanner->arena, buffer_text(&script));
    }

    buffer_printf(&script, "%s\n", text);
    do {
        if (read_body(scanner, &heredoc, &script, err) < 0)
            return NULL;
        buffer_printf(&script, "%s\n", heredoc.delimiter);
    } while (find_heredoc(heredoc.end, scanner->arena, &heredoc));
    return arena_strdup(scanner->arena, script.data);
}

const char *syntax_take_flag(struct arena *arena, const char **text)
{
    if (!text_after(*text, "--"))
        return NULL;
    size_t len = strcspn(*text, BLANKS);
    const char *flag = arena_memdup(arena, *text, len);
    *text += len + strspn(*text + len, BLANKS);
    return flag;
}

json_t *syntax_exec_form(const char *text)
{
    auto_json json_t *list = *text == '[' ? json_loads(text, 0, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!json_is_string(json_array_get(list, i)))
            return NULL;
    }
    return json_incref(list);
}

static void put_literal(struct buffer *word, char character)
{
    buffer_printf(word, "%s%c", character == '$' ? "\\" : "", character);
}

/* Returns where the word ends, or NULL if a quote is left open. */
static const char *read_word(const char *at, bool takes_blanks, struct buffer *word)
{
    char quote = '\0';
    for (; *at && (quote || takes_blanks || !isblank((unsigned char)*at)); at++) {
        if (*at == quote || (!quote && (*at == '"' || *at == '\'')))
            quote = quote ? '\0' : *at;
        else if (quote == '\'')
            put_literal(word, *at);
        else if (*at == '\\' && at[1] && (!quote || strchr("\"\\$", at[1])))
            put_literal(word, *++at);
        else
            buffer_append(word, at, 1);
    }
    return quote ? NULL : at;
}

json_t *syntax_words(const char *text, bool is_one, struct error *err)
{
    auto_json json_t *words = json_array();
    while (*(text += strspn(text, BLANKS))) {
        auto_buffer struct buffer word = { 0 };
        if (!(text = read_word(text, is_one, &word))) {
            error_format(err, ERR_INVALID, "a quote is not closed");
            return NULL;
        }
        json_array_append_new(words, json_string(buffer_text(&word)));
    }
    return json_incref(words);
}
