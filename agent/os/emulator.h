/*
 * An agent under qemu's user-mode emulation has helpers that the kernel cannot execute. This finds
 * the commands that may be able to, and writes scripts that start a helper through one.
 */
#pragma once

#include "common/util/error.h"
#include "common/util/vec.h"

/* A command for the shell, to which a helper's path and arguments are added. */
#define EMULATOR_VARIABLE "CI_FARM_EMULATOR"

/* Adds the emulator that runs this process, then the usual one for its processor on PATH. */
void emulator_guess_commands(struct strings *commands);

/* The caller frees the result: the emulator that EMULATOR_VARIABLE names, or NULL. */
char *emulator_chosen_command(void);

/* Writes a script in folder that runs program, from any folder and environment. Returns its path.
 */
char *emulator_wrap(const char *command, const char *program, const char *folder,
                    struct error *error);
