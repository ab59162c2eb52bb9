/*
 * What is known of one device and must outlast a restart of the agent: a file of named sections. A
 * reboot voids it, since that frees memory, ends stuck processes and resets the card.
 */
#pragma once

#include <jansson.h>

struct chart;

/* Reads the device's file in that folder, if there is one of this boot. */
struct chart *chart_open(const char *folder, const char *key);
void chart_close(struct chart *chart);

/* Borrowed, or NULL. */
const json_t *chart_get(const struct chart *chart, const char *name);
/* Takes the section over; NULL removes it. Writes only if that is a change. */
void chart_put(struct chart *chart, const char *name, json_t *section);
