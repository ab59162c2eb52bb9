/*
 * All the processes below this one, those that left their group or lost their parent included.
 *
 * Linux hands us the orphans, so the tree is all that descends from us now. On macOS and under qemu
 * we have to trace them: by looking often and remembering (descendants.h), and by a mark in the
 * environment, which they inherit.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/util/map.h"

/* Makes this process the root of a tree. Call it first, and again in a fork that is to be one. */
void process_tree_adopt_orphans(void);
/* Whether orphans go elsewhere, so that having no child does not mean that nothing is left. */
bool process_tree_is_polled(void);

/* In a new child, once its environment is set: gives it a session and, if traced, the mark. */
void process_tree_enter(void);
/* In its parent, afterwards. */
void process_tree_add(pid_t child);
/* Takes over what is left of the tree of a child that was a root, and has died. */
void process_tree_inherit(pid_t child);
/* Forgets the trees that were inherited, and all that was remembered. */
void process_tree_forget(void);

/* Looks for new descendants if it is time. Returns the milliseconds until it next will be. */
int64_t process_tree_poll(void);

/*
 * Sends a signal, or 0 for none, to every live descendant, and returns how many there are. Children
 * whose ids are in spared, which may be NULL, are left out together with all below them.
 */
size_t process_tree_signal(int signal_number, const struct map *spared);
