/* Joins again the lines of a pasted log that a mail program or a terminal has wrapped. */
#pragma once

/* Larger files are logs as their programs wrote them, not pastes. */
#define UNWRAP_LIMIT 1000000

/* The text with its lines whole, for the caller to free; NULL unless it is plainly wrapped. */
char *unwrap_text(const char *text);
/* The same for a file, whose position stays as it is. */
char *unwrap_file(int fd);
