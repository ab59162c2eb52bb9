/* Compares version numbers part by part, so that 8.10 > 8.9 and 8 = 8.0. */
#pragma once

#include <stdbool.h>

/*
 * Sets *order as strcmp(actual, wanted) would, or returns false if the two cannot be compared. If
 * wanted has a prefix before its first digit, actual must have the same one: "sm_90" compares with
 * "sm_80" but not with "gfx90". Text after the dotted numbers is ignored, so "3.1+debian" is 3.1.
 */
bool version_compare(const char *actual, const char *wanted, int *order);

/* Whether text is nothing but dotted numbers. */
bool version_is_plain(const char *text);
