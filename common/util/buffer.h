/* A growable byte buffer. A zeroed struct is empty. After any write, data is NUL-terminated. */
#pragma once

#include "common/util/mem.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* Appends the separator unless the buffer is empty. Call it before each item of a list. */
void buffer_separate(struct buffer *buffer, const char *separator);
/* Appends a word for a POSIX shell, and quotes it if necessary. */
void buffer_add_shell_word(struct buffer *buffer, const char *word);

void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_drop_front(struct buffer *buffer, size_t length);

/* Returns the contents as a string, which the buffer still owns. */
const char *buffer_text(const struct buffer *buffer) NEVER_NULL;
/* Returns the contents as a string and leaves the buffer empty. The caller frees the string. */
char *buffer_take(struct buffer *buffer) NEVER_NULL;
void buffer_free(struct buffer *buffer);
