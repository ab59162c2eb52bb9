/* Rejoins the lines of a pasted log that a mail program or a terminal has wrapped. */
#pragma once

/* A larger file is assumed to be an original log, not a paste. */
#define UNWRAP_LIMIT 1000000

/* Returns the rejoined text, or NULL unless it is clearly wrapped. The caller frees it. */
char *unwrap_text(const char *text);
/* Does the same for a file, without changing the file's position. */
char *unwrap_file(int fd);
