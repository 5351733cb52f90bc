#include "metrics/exposition.h"

#include "base/text.h"

void expose_family(struct buffer *out, const struct family *family)
{
    static const char *const types[] = {
        [METRIC_COUNTER] = "counter",
        [METRIC_GAUGE] = "gauge",
        [METRIC_HISTOGRAM] = "histogram",
    };
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
                  types[family->type]);
}

static void put_label(struct buffer *out, bool is_first, const char *name, const char *value)
{
    auto_buffer struct buffer valid = { 0 };
    utf8_repair(&valid, value, strlen(value));
    buffer_printf(out, "%c%s=\"", is_first ? '{' : ',', name);
    for (const char *at = buffer_text(&valid); *at; at++) {
        if (strchr("\\\"\n", *at))
            buffer_puts(out, "\\");
        buffer_append(out, *at == '\n' ? "n" : at, 1);
    }
    buffer_puts(out, "\"");
}

void expose_part(struct buffer *out, const struct family *family, const char *suffix,
                 struct labels labels, const char *bound, double value)
{
    buffer_printf(out, "%s%s", family->name, suffix);
    size_t count = 0;
    for (; count < METRIC_MAX_LABELS && family->labels[count]; count++)
        put_label(out, count == 0, family->labels[count], labels.texts[count]);
    if (bound)
        put_label(out, count++ == 0, "le", bound);
    buffer_printf(out, "%s %.15g\n", count ? "}" : "", value);
}

void expose_sample(struct buffer *out, const struct family *family, struct labels labels,
                   double value)
{
    expose_part(out, family, "", labels, NULL, value);
}

void expose_gauge(struct buffer *out, const char *name, const char *help, double value)
{
    const struct family family = { METRIC_GAUGE, name, help };
    expose_family(out, &family);
    expose_sample(out, &family, NO_LABELS, value);
}
