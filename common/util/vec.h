/* Growing arrays. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>

#include "common/util/mem.h"

/* Pointers that the array does not own. */
struct vec {
    void **items;
    size_t count;
    size_t capacity;
};

void vec_push(struct vec *vec, void *item);
/* Takes the last item, or returns NULL. */
void *vec_pop(struct vec *vec);
/* Removes the item if it is there, and keeps the order of the rest. */
void vec_remove(struct vec *vec, const void *item);
bool vec_contains(const struct vec *vec, const void *item);
void vec_free(struct vec *vec);

/* Strings that the array owns. Once added to, items ends with NULL, as argv and envp do. */
struct strings {
    char **items;
    size_t count;
    size_t capacity;
};

void strings_add(struct strings *strings, const char *text);
/* Adds text itself, which must come from malloc. */
void strings_take(struct strings *strings, char *text);
/* Adds each part of text between separators, empty ones included. */
void strings_split(struct strings *strings, const char *text, char separator);
bool strings_contain(const struct strings *strings, const char *text);
void strings_sort(struct strings *strings);
/* The caller frees the result. */
char *strings_join(const struct strings *strings, const char *separator) NEVER_NULL;
void strings_free(struct strings *strings);
