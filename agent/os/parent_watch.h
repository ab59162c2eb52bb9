/*
 * A helper that loads a driver may hang there, and the deadline that would end it is its agent's.
 * So that it cannot outlive an agent that is killed, it ends once nobody reads its output.
 */
#pragma once

/* Call before loading a driver, and before standard output is moved. */
void parent_watch_start(void);
