/* How a text looks once a program has printed it as a string of JSON, Python, C or the shell. */
#pragma once

#include "common/base/vec.h"

/* Adds the text itself, and each other way of writing it, also within a second such string. */
void spellings_add(struct strings *spellings, const char *text);
