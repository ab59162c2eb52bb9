/* ci-agent join: makes this machine one of a farm's, from the line of `ci-farm add-host`. */
#pragma once

/* argv[0] is "join". Returns the exit status. */
int join_main(int argc, char **argv);
