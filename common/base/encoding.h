/* Bytes as text, and back. Each function appends to `out`; decoders say whether the text was valid.
 */
#pragma once

#include "base/buffer.h"

/* Standard alphabet, padded. */
void base64_encode(struct buffer *out, const void *data, size_t len);
/* Either alphabet, padded or not; line breaks are skipped. */
bool base64_decode(struct buffer *out, const char *text, size_t len);

void hex_encode(struct buffer *out, const void *data, size_t len);
bool hex_decode(struct buffer *out, const char *text, size_t len);

/* Escapes all but letters, digits and -._~ */
void percent_encode(struct buffer *out, const char *text);
/* A % that starts no escape stands for itself. Fails only on %00. */
bool percent_decode(struct buffer *out, const char *text, size_t len, bool plus_is_space);

/* A quoted JSON string, with U+FFFD for bytes that are not UTF-8. */
void json_quote(struct buffer *out, const void *data, size_t len);

/* Safe as the text of an element and in a quoted attribute. */
void html_escape(struct buffer *out, const char *text);

/* So that a POSIX shell reads it back as one word. */
void shell_quote(struct buffer *out, const char *word);
