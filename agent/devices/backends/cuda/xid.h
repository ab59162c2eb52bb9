/*
 * Explains NVIDIA's Xid errors. Most are caused by programs, and can occur thousands of times on a
 * healthy card, so only those that are known to be hardware faults count against a card.
 */
#pragma once

#include <stdbool.h>

bool xid_is_hardware(unsigned long long xid);

/* Returns one sentence, which includes the remedy for a hardware fault. The caller frees it. */
char *xid_describe(unsigned long long xid, unsigned times);
