/* A growing run of bytes. A zeroed struct is empty; once written to, data ends with a NUL. */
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
/* Adds the separator unless the buffer is empty: for building lists. */
void buffer_separate(struct buffer *buffer, const char *separator);
/* Adds a word as a shell would read it back: in quotes, unless it needs none. */
void buffer_add_shell_word(struct buffer *buffer, const char *word);

void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_drop_front(struct buffer *buffer, size_t length);

/* The contents as a string, which stays the buffer's. */
const char *buffer_text(const struct buffer *buffer) NEVER_NULL;
/* The contents as a string for the caller to free. Leaves the buffer empty. */
char *buffer_take(struct buffer *buffer) NEVER_NULL;
void buffer_free(struct buffer *buffer);
