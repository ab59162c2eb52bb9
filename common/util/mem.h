/* Memory allocation. These functions abort if memory runs out, so callers do not check for NULL. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))

/* Returns zeroed memory. Use free() for everything that this module returns. */
void *mem_alloc(size_t size) NEVER_NULL;
void *mem_resize(void *memory, size_t count, size_t size) NEVER_NULL;

/* Returns NULL if text is NULL. */
char *mem_strdup(const char *text);
char *mem_strndup(const char *text, size_t length) NEVER_NULL;
char *mem_printf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
char *mem_vprintf(const char *format, va_list arguments) NEVER_NULL;

/* Frees *slot and stores a copy of text there. */
void mem_replace(char **slot, const char *text);

/* Returns memory that a library allocated, or aborts if it is NULL. */
void *mem_check(void *memory) NEVER_NULL;
