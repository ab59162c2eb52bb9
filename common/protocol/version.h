/* Versions compare part by part: 8.10 > 8.9, and 8 = 8.0. */
#pragma once

#include <stdbool.h>

/*
 * Sets *order as strcmp would for actual against wanted, or returns false if they cannot be
 * compared. Words before the first digit must agree where wanted has any ("sm_90" with "sm_80" but
 * not with "gfx90"), and whatever follows the dotted numbers is ignored ("3.1+debian" is 3.1).
 */
bool version_compare(const char *actual, const char *wanted, int *order);

/* Whether text is nothing but dotted numbers. */
bool version_is_plain(const char *text);
