/*
 * What NVIDIA's Xid errors mean. Most are a program's doing, and one can fire thousands of times on
 * a sound card, so only those that are known to be the hardware's count against it.
 */
#pragma once

#include <stdbool.h>

bool xid_is_hardware(unsigned long long xid);

/* One sentence, with the remedy if it is the hardware's fault. The caller frees it. */
char *xid_describe(unsigned long long xid, unsigned times);
