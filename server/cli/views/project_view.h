/* Prints projects for people to read. */
#pragma once

#include "common/util/json.h"

/*
 * Prints a project's settings, any newly generated secrets, and its history if the response has it.
 */
void project_view_print(const json_t *project, const char *server_url);
void project_view_print_list(const json_t *projects);
